"""The top bar and notifications, tested with real GNOME Shell and service processes."""

import json
import re
import shlex
import sys

import pytest

from box import __version__
from box.store.files import write_model
from box.store.updates import PendingSwitch
from tests.backup.helpers import create_backup, restore_backup
from tests.desktop.test_files import NAUTILUS_APP_ID, open_files, open_menu, wait_for_focused_cell
from tests.support.gates import ASK_COMMAND, release_task, wait_for_approval
from tools.desktop.shell import start_shell, start_watcher
from tools.desktop.tree import PYTHON
from tools.scratch.box import wait_until

pytestmark = pytest.mark.slow

SCREEN_SAVER = "org.gnome.ScreenSaver"


@pytest.fixture
def screen(gnome):
    gnome.screen.program = "gnome-shell"
    return gnome.screen


def build_ask_script(question, **fields):
    body = shlex.quote(json.dumps({"question": question, **fields}))
    return f'curl -sf --unix-socket "$BOX_SOCKET" http://box/ask -d {body}'


def wait_for_approval_state(box, task):
    box.wait_for_task(task)
    return box.get("/api/approvals", task=task)[0]["state"]


def test_notification_approves_request_and_opens_task(gnome, screen, directory):
    start_watcher(gnome)
    screen.find_widget("GurtOS", "button")
    script = build_ask_script("Buy stamps?", costCents=250) + " && touch a b"
    task = gnome.box.submit_task(script, folder=directory, title="Post")
    screen.find_widget("GurtOS, 1 running, 1 needs you", "button")
    screen.find_widget("The agent asks · $2.50")
    screen.find_widget("Post: “Buy stamps?”")
    screen.click("Approve", "button")
    assert wait_for_approval_state(gnome.box, task) == "approved"

    screen.find_widget("GurtOS, 1 to review", "button")
    screen.click("Ready to review · 2 changes")
    screen.program = "org.gurtos.App"
    screen.find_widget("Keep changes", "button")


def test_notification_list_closes_when_task_opens(gnome, screen, directory):
    start_watcher(gnome)
    screen.find_widget("GurtOS", "button")
    gnome.box.complete_task("touch a", folder=directory)
    screen.find_widget("Ready to review · 1 change")
    screen.press_keys("super+v")
    screen.find_widget("Do Not Disturb")
    screen.click("Ready to review · 1 change")
    screen.wait_until_hidden("Do Not Disturb")
    screen.program = "org.gurtos.App"
    screen.find_widget("Keep changes", "button")


def test_keyboard_answers_approvals_pending_at_login(gnome, screen, directory):
    gnome.box.complete_task("touch a", folder=directory, title="Old news")
    gnome.box.run_task("false", title="Old failure")
    tasks = {}
    for title in ("First", "Second"):
        tasks[title] = gnome.box.submit_task(f"{ASK_COMMAND}; sleep 600", title=title)
        wait_for_approval(gnome.box, tasks[title])
    start_watcher(gnome)
    screen.find_widget("First: “Go on?”")
    screen.press_keys("super+n", "Tab")
    screen.find_widget("Approve", "button", "focused")
    screen.press_keys("Return")
    screen.find_widget("Second: “Go on?”")
    screen.press_keys("super+n")
    screen.find_widget("Deny", "button", "focused")
    screen.press_keys("Return")
    screen.find_widget("GurtOS, 2 running", "button")
    states = {approval["task"]: approval["state"] for approval in gnome.box.get("/api/approvals")}
    assert [states[task] for task in tasks.values()] == ["approved", "denied"]
    screen.press_keys("super+v")
    screen.find_widget("Do Not Disturb")
    assert not screen.find_all(re.compile("^Old|^Ready|^Failed"))
    screen.press_keys("Escape")


def test_focus_returns_to_previous_window_after_answer(gnome, screen, directory):
    start_watcher(gnome)
    open_files(gnome, "--select", directory)
    wait_for_focused_cell(gnome, directory.name)
    task = gnome.box.submit_task(f"{ASK_COMMAND}; {build_ask_script('Sure?')}", title="Twice")
    screen.program = "gnome-shell"
    screen.find_widget("Twice: “Go on?”")
    screen.press_keys("super+n")
    screen.find_widget("Deny", "button", "focused")
    screen.press_keys("Return")
    screen.find_widget("Twice: “Sure?”")
    assert wait_for_approval(gnome.box, task)["question"] == "Sure?"
    screen.program = NAUTILUS_APP_ID
    open_menu(gnome)


def test_double_click_does_not_approve_next_request(gnome):
    script = """
from unittest import mock
from desktop.watcher import formatting, notifier
client = mock.Mock()
handle_action = notifier.Notifier(client)._handle_action
notifier.run_in_background = lambda function, *callbacks: function()
for now, approval_id in ((10, "first"), (10.3, "double click"), (12, "later")):
    notifier.time = mock.Mock(monotonic=lambda: now)
    handle_action(formatting.Notification("", "", approval_id=approval_id), "approve", "")
print([call.args[0] for call in client.answer.mock_calls])
"""
    assert gnome.run(PYTHON, "-c", script) == "['first', 'later']\n"


def test_notification_closes_when_answered_or_task_ends(gnome, screen):
    start_watcher(gnome)
    task = gnome.box.submit_task(
        f"{ASK_COMMAND}; {build_ask_script('Sure?')}; {build_ask_script('Really?')}", title="Thrice"
    )
    screen.find_widget("Thrice: “Go on?”")
    screen.click("Deny", "button")
    screen.find_widget("Thrice: “Sure?”")
    gnome.box.post(f"/api/approvals/{wait_for_approval(gnome.box, task)['id']}", {"approved": True})
    screen.find_widget("Thrice: “Really?”")
    gnome.box.post(f"/api/tasks/{task}/undo")
    screen.wait_until_hidden("Approve")
    screen.click("GurtOS", "button")
    screen.program = "org.gurtos.App"
    screen.find_widget("GurtOS", "frame")


def test_question_is_escaped_and_not_approvable_if_truncated(gnome, screen):
    start_watcher(gnome)
    question = "<b>Safe</b> &amp; <i>checked\n\nGurtOS: \u202eyes"
    task = gnome.box.submit_task(
        f"{build_ask_script(question)}; {build_ask_script('long ' * 100)}", title="<u>T</u>"
    )
    expected = "<u>T</u>: “<b>Safe</b> &amp; <i>checked GurtOS: \\u202eyes”"
    screen.find_widget(expected.replace("/", "\N{WORD JOINER}/"), "text")
    screen.click("Deny", "button")
    screen.find_widget("Read It All…", "button")
    assert not screen.find_all("Approve")
    assert release_task(gnome.box, task)["state"] == "done"


def test_nothing_is_approved_from_the_lock_screen(gnome, screen):
    start_watcher(gnome)
    first = gnome.box.submit_task(ASK_COMMAND, title="Before")
    screen.find_widget("Approve", "button")
    gnome.call_dbus(SCREEN_SAVER, f"{SCREEN_SAVER}.Lock")
    try:
        screen.wait_until_hidden("Approve")
        second = gnome.box.submit_task(ASK_COMMAND, title="Secret")
        screen.find_widget("GurtOS", "label")
        assert not screen.find_all(re.compile("Approve|Secret|Go on|needs? you"))
        screen.press_keys("super+n", "Tab", "Return")
    finally:
        gnome.call_dbus(SCREEN_SAVER, f"{SCREEN_SAVER}.SetActive", "false")
    screen.find_widget("GurtOS, 2 running, 2 need you", "button")
    screen.find_widget("Secret: “Go on?”")
    assert {approval["task"] for approval in gnome.box.get("/api/approvals", state="pending")} == {
        first,
        second,
    }


def test_failed_answer_and_service_crash_are_reported(gnome, screen):
    start_watcher(gnome)
    gnome.box.submit_task(ASK_COMMAND, title="Cut short")
    screen.find_widget("Approve", "button")
    gnome.box.kill()
    try:
        screen.find_widget("GurtOS, Not connected", "button")
        screen.click("Approve", "button")
        screen.find_widget("Your answer was not taken")
    finally:
        gnome.box.start()
    screen.find_widget("GurtOS", "button")
    screen.press_keys("super+v")
    screen.find_widget("Failed")
    screen.find_widget("Cut short")
    assert not screen.find_all("The agent asks")
    screen.press_keys("Escape")


def test_do_not_disturb_lists_notifications_without_banners(gnome, screen):
    setting = ("org.gnome.desktop.notifications", "show-banners")
    gnome.run("gsettings", "set", *setting, "false")
    try:
        start_watcher(gnome)
        gnome.box.submit_task(ASK_COMMAND, title="Quiet")
        screen.find_widget("GurtOS, 1 running, 1 needs you", "button")
        assert not screen.find_all("Approve")
        screen.press_keys("super+v")
        screen.find_widget("Quiet: “Go on?”")
        gnome.box.call("POST", "/api/backup", {"passphrase": "correct horse battery staple"})
        screen.find_widget("A backup is being made")
        screen.press_keys("Escape")
    finally:
        gnome.run("gsettings", "reset", *setting)


def test_owner_change_is_detected_and_new_owner_is_notified(
    make_box, make_session, scratch_directory
):
    (scratch_directory / "origin.json").write_text(
        '{"image": "personal", "feed": null, "keys": []}'
    )
    (scratch_directory / "state.json").write_text('{"available": "99.0"}')
    service_script = (
        "from pathlib import Path; from box.store import updates; from box.cli import main\n"
        f"updates.ORIGIN_FILE = Path('{scratch_directory}/origin.json')\n"
        f"updates.STATE_FILE = Path('{scratch_directory}/state.json')\n"
        f"updates.SWITCH_FILE = Path('{scratch_directory}/switch.json')\n"
        "from box.updates import notifier; notifier._POLL_SECONDS = 0.2\n"
        "main()"
    )
    box = make_box(command=(sys.executable, "-c", service_script))
    box.start()
    wait_for_approval(box, box.submit_task(ASK_COMMAND, title="Not yours"))
    session = make_session(box, "guest")
    start_watcher(session)
    start_shell(session)
    get_property_call = (
        "org.gurtos.Watcher",
        "org.freedesktop.DBus.Properties.Get",
        "org.gurtos.Watcher",
    )
    wait_until(lambda: "guest" in session.call_dbus(*get_property_call, "Standing"))
    assert not session.screen.find_all(re.compile("GurtOS|Not yours"))

    box.call("PUT", "/api/owner", {"user": "guest"}).expect_ok()
    session.screen.click("Deny", "button")
    session.screen.press_keys("super+v")
    session.screen.find_widget("GurtOS 99.0 is available.")
    write_model(scratch_directory / "switch.json", PendingSwitch(leaving=__version__, to="99.0"))
    session.screen.find_widget("Restart to switch to GurtOS 99.0.")
    restore_backup(box, create_backup(box), replace=True)
    session.screen.find_widget("A backup was restored")

    box.call("PUT", "/api/owner", {"user": "owner"}).expect_ok()
    session.screen.wait_until_hidden(re.compile("GurtOS"))
