"""Portal tests that need no browser."""

import html
import re
import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from box.formatting import escape_control_characters
from box.tasks.launch.registry import AGENT_NAMES
from tests.api.callers import pair_device
from tests.support.gates import ASK_COMMAND, wait_for_approval

PAGES = ["/", "/tasks", "/tasks?show=review", "/tasks/new", "/history", "/needs-you", "/files"]


def fetch_page(box, path, headers=None):
    response = box.call("GET", path, headers=headers)
    assert response.status == 200, path
    return response.body.decode()


def test_device_pages_hide_directories_keys_and_settings(dedicated_box, directory):
    box = dedicated_box
    box.update_settings(
        name="Private name", defaultHosts=["private.example"], defaultBudgetCents=4321
    )
    box.complete_task("echo x > private.png", folder=directory, title="Private task")
    waiting = box.submit_task(ASK_COMMAND, folder=directory, title="Private question")
    wait_for_approval(box, waiting)
    box.complete_task("true", title="Shared task", hosts=[], budgetCents=1)
    device = {"Authorization": f"Bearer {pair_device(box)['token']}"}
    secrets = re.compile(rf"(?i)private|>receipts<|43\.21|{waiting}|class=\"badge|needs a key")
    for path in [*PAGES, "/log"]:
        assert secrets.search(fetch_page(box, path))
        assert not secrets.search(fetch_page(box, path, device)), path
    assert not secrets.search(fetch_page(box, "/settings", device))
    assert "Shared task" in fetch_page(box, "/log", device)
    for task in box.get("/api/tasks")[1:]:
        hidden_paths = [
            f"/tasks/{task['id']}{suffix}?path=private.png" for suffix in ("/change", "/preview")
        ]
        hidden_paths += [f"/tasks/{task['id']}", f"/log?task={task['id']}"]
        hidden_paths += [f"/history?workspace={task['workspace']}"]
        assert {box.call("GET", path, headers=device).status for path in hidden_paths} == {404}


def test_pages_and_error_pages_have_strict_content_security_policy(box):
    for path, status in {"/tasks": 200, "/tasks/x": 404, "/x/y": 404, "/tasks?show=x": 400}.items():
        response = box.call("GET", path)
        assert (response.status, response.headers.get_content_type()) == (status, "text/html")
        sources = set(re.findall(r" ([^ ;]+)(?=;|$)", response.headers["Content-Security-Policy"]))
        assert sources == {"'self'", "'none'"}
    assert box.call("GET", "/api/x").json["code"] == "no_such_route"


def test_directory_picker_lists_only_allowed_directories(box, directory):
    assert "receipts" in fetch_page(box, f"/folders?path={directory.parent}")
    assert box.call("GET", "/folders", path="/etc").status == 403


def test_undo_is_offered_only_for_task_with_effects(box, workspace):
    for script, is_offered in {"true": False, "touch a": True, "touch b; false": True}.items():
        task = box.run_task(script, workspace=workspace)["id"]
        assert ('id="undo"' in fetch_page(box, f"/tasks/{task}")) == is_offered


def test_worker_choices_are_the_registered_agents(box):
    def list_options(path):
        select = re.search(r'<select id="worker".*?</select>', fetch_page(box, path), re.DOTALL)
        return re.findall(r'<option value="(\w+)"', select[0])

    assert list_options("/settings/general") == AGENT_NAMES
    assert list_options("/tasks/new") == [*AGENT_NAMES, "script"]


def test_history_reports_truncated_undo_preview(box, workspace):
    task = box.complete_task("seq 101 | xargs touch", workspace=workspace)
    text = fetch_page(box, f"/history?workspace={workspace}&layer={task}")
    assert "These are the first of its 101 files." in text


def test_pagination_lists_each_task_and_event_once(dedicated_box):
    tasks = [dedicated_box.submit_task("true") for _ in range(55)]
    for task in tasks:
        dedicated_box.wait_for_task(task)

    def collect_ids(path, pattern):
        text = fetch_page(dedicated_box, path)
        older = re.search(r'href="([^"]*)">Older', text)
        return re.findall(pattern, text) + (
            collect_ids(html.unescape(older[1]), pattern) if older else []
        )

    assert collect_ids("/tasks", r'id="row-(\w+)"') == tasks[::-1]
    events = [str(event["seq"]) for event in dedicated_box.get("/api/log")]
    assert collect_ids("/log", r'id="event-(\d+)"') == events[::-1]


def test_tasks_without_changes_do_not_displace_pending_review(dedicated_box, directory):
    dedicated_box.complete_task("touch a", folder=directory, title="Look at me")
    for task in [dedicated_box.submit_task("true", folder=directory) for _ in range(101)]:
        dedicated_box.wait_for_task(task)
    assert re.findall(r'"name clipped">([^<]*)', fetch_page(dedicated_box, "/needs-you")) == [
        "Look at me"
    ]


def test_service_does_not_import_jinja_or_segno_at_startup():
    check = "import sys, box.service; assert not {'jinja2', 'segno'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


@given(st.text(st.characters(codec=None, exclude_categories=())))
def test_escaped_text_is_encodable_and_has_no_control_or_bidi_characters(text):
    assert not set(escape_control_characters(text).encode().decode()) & set("\0\r\x1b\u202e\u2066")


def test_pairing_code_explains_why_box_is_unreachable(dedicated_box):
    token = pair_device(dedicated_box, owner=True)["token"]

    def fetch_pairing_code(host):
        headers = {"Host": host, "Authorization": f"Bearer {token}"}
        response = dedicated_box.call("POST", "/pairing-code", {}, headers)
        assert response.status == 200
        return response.body.decode()

    assert "it has no network" in fetch_pairing_code("localhost")
    assert "QR code" not in fetch_pairing_code("localhost")
    assert "Let phones connect" not in fetch_pairing_code("192.168.1.20")
    dedicated_box.vault.with_name("firewall.d").mkdir()
    assert "Let phones connect" in fetch_pairing_code("192.168.1.20")
