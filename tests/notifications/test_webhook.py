"""The webhook, against a server that records what it is sent."""

import pytest

from tests.api.callers import pair_device
from tests.support.gates import ASK_COMMAND, release_task
from tests.support.topics import serve_recording_topic
from tools.scratch.box import wait_until


@pytest.fixture
def topic(dedicated_box):
    dedicated_box.complete_task("true", title="From before")
    with serve_recording_topic() as topic:
        choice = {"url": f" {topic.url} ", "portal": "box.example:7700/"}
        dedicated_box.call("PUT", "/api/webhook", choice).expect_ok()
        yield topic


def wait_for_notifications(topic, count):
    wait_until(lambda: len(topic.got) >= count)
    return topic.got


def test_a_notification_has_a_title_and_a_link_but_no_task_content(dedicated_box, topic, directory):
    title = "报告\r\nPriority: min"
    task = dedicated_box.submit_task(
        f"echo content > file; {ASK_COMMAND}", title=title, folder=directory
    )
    wait_for_notifications(topic, 1)
    assert topic.last.headers.get_all("Priority") == ["high"]
    assert (topic.last.path, topic.last.headers["Authorization"]) == ("/hush", "Basic bWU6cHc=")
    release_task(dedicated_box, task)
    wait_for_notifications(topic, 2)
    dedicated_box.call("PUT", "/api/workspaces/home/file", b"x", path="upload").expect_ok()
    failed = dedicated_box.run_task("echo content >&2; false", title="Broken")["id"]
    assert wait_for_notifications(topic, 3) == [
        (title, "Needs your OK.", f"https://box.example:7700/tasks/{task}"),
        (title, "Ready to review.", f"https://box.example:7700/tasks/{task}"),
        ("Broken", "Failed.", f"https://box.example:7700/tasks/{failed}"),
    ]


def test_only_transient_errors_are_retried_and_the_url_stays_secret(dedicated_box, topic):
    topic.statuses = [307, 503]
    dedicated_box.complete_task("true", title="Redirected")
    dedicated_box.complete_task("true", title="Delayed")
    assert [title for title, *_ in wait_for_notifications(topic, 1)] == ["Delayed"]
    topic.statuses = [403]
    response = dedicated_box.call("POST", "/api/webhook/test")
    assert response.json["error"] == "The webhook returned status 403."
    shown = [
        dedicated_box.get("/api/webhook"),
        dedicated_box.get("/api/log"),
        dedicated_box.service_log.read_text(),
    ]
    assert "hush" not in str(shown)
    assert (dedicated_box.home / "webhook.json").stat().st_mode & 0o777 == 0o600


def test_an_unresponsive_server_blocks_no_task_and_a_crash_loses_nothing(dedicated_box, topic):
    dedicated_box.complete_task("true", title="One")
    wait_for_notifications(topic, 1)
    topic.answering.clear()
    dedicated_box.complete_task("true", title="Two")
    wait_until(lambda: topic.asked >= 2)
    dedicated_box.complete_task("true", title="Three")
    dedicated_box.kill()
    topic.answering.set()
    dedicated_box.start()
    assert [title for title, *_ in wait_for_notifications(topic, 3)] == ["One", "Two", "Three"]


@pytest.mark.parametrize("url", ["", "file:///x", "http://", "http://a b/", "http://a/\nb"])
def test_an_invalid_url_is_rejected(box, url):
    response = box.call("PUT", "/api/webhook", {"url": url, "portal": "https://box.example"})
    assert (response.status, box.get("/api/webhook")["host"]) == (400, None)


def test_only_a_title_that_the_owner_gave_is_sent(dedicated_box, topic):
    prompt = "PASSWORD=hunter2 true"
    device = {"Authorization": f"Bearer {pair_device(dedicated_box)['token']}"}
    body = {"worker": "script", "prompt": prompt, "title": prompt}
    task_ids = [
        dedicated_box.complete_task(prompt),
        dedicated_box.complete_task(prompt, title="  "),
    ]
    task_ids.append(dedicated_box.call("POST", "/api/tasks", body, device).expect_ok()["id"])
    assert wait_for_notifications(topic, 3) == [
        (f"Task {task_id}", "Done.", f"https://box.example:7700/tasks/{task_id}")
        for task_id in task_ids
    ]
    assert "hunter2" not in str(topic.last.headers)
