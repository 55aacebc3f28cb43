"""Stored state stays complete and usable across an update, a rollback and a restore."""

import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from tests.compatibility.responses import find_differences, read_responses
from tests.compatibility.scenario import (
    WEBHOOK_PATH,
    Scenario,
    assert_edits_applied,
    write_current_state,
    write_state,
)
from tests.compatibility.versions import TRANSITIONS, run_box
from tests.support.agents import KEY, build_model_call, serve_http
from tests.support.trees import run_shell, snapshot_tree
from tools.provider_mock.server import ProviderMock
from tools.scratch.box import ScratchBox, wait_until
from tools.scratch.machine import chown_to_owner, isolate_process, remove_tree

PASSPHRASE = "correct horse battery staple"


class WebhookReceiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200 if self.path == WEBHOOK_PATH else 404)
        self.end_headers()


@dataclass(frozen=True)
class OpenedState:
    box: ScratchBox
    scenario: Scenario
    responses_by_version: dict[str, dict]


@contextmanager
def create_temporary_directory(parent):
    directory = Path(tempfile.mkdtemp(dir=parent))
    directory.chmod(0o755)
    try:
        yield directory
    finally:
        remove_tree(directory)


def restore_backup(box, backup):
    part_header = b"--boundary\r\nContent-Disposition: form-data; name="
    body = b"%spassphrase\r\n\r\n%s\r\n" % (part_header, PASSPHRASE.encode())
    body += b"%sfile; filename=backup\r\n\r\n%s\r\n--boundary--\r\n" % (part_header, backup)
    headers = {"Content-Type": "multipart/form-data; boundary=boundary"}
    box.call("POST", "/api/restore", body, headers).expect_ok()
    port_file = box.home / "api.port"
    wait_until(port_file.exists)
    box.port = int(port_file.read_text())


@pytest.fixture(scope="module", params=[*TRANSITIONS, "restore"])
def state(request):
    """A running box on the state that the other version wrote, or on its backup."""
    is_restore = request.param == "restore"
    writer, reader = TRANSITIONS["update" if is_restore else request.param]
    with ExitStack() as stack:
        owner_directory = stack.enter_context(
            create_temporary_directory(isolate_process() / "owner")
        )
        chown_to_owner(owner_directory)
        box_directory = stack.enter_context(create_temporary_directory(isolate_process()))
        provider = stack.enter_context(ProviderMock(KEY).serve())
        webhook_url = f"http://127.0.0.1:{stack.enter_context(serve_http(WebhookReceiver))}"
        with run_box(writer, box_directory) as box:
            scenario = write_state(box, owner_directory, provider.url, webhook_url)
            if writer == "current":
                write_current_state(box, owner_directory)
            responses = {writer: read_responses(box)}
            if is_restore:
                backup = box.call("POST", "/api/backup", {"passphrase": PASSPHRASE}).body
        box = stack.enter_context(
            run_box(reader, box_directory / "new" if is_restore else box_directory)
        )
        if is_restore:
            restore_backup(box, backup)
        responses[reader] = read_responses(box)
        yield OpenedState(box, scenario, responses)


def test_both_versions_report_the_same_state(state):
    responses = state.responses_by_version
    assert list(find_differences(responses["released"], responses["current"])) == []


def test_the_log_verifies(state):
    result = state.box.run_command("log", "verify")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("name", ["pending", "partly_kept", "pending_commit"])
def test_remaining_changes_can_be_kept_and_undone(state, name):
    task = state.scenario.directory_tasks[name]
    state.box.post(f"/api/tasks/{task.id}/keep")
    assert_edits_applied(task.directory)
    if name == "pending_commit":
        assert run_shell("git fsck && git rev-list --count HEAD", task.directory) == "2\n"
    state.box.post(f"/api/tasks/{task.id}/undo")
    assert_original_restored(task)


@pytest.mark.parametrize("name", ["kept", "kept_commit"])
def test_kept_changes_can_be_reverted_and_kept_again(state, name):
    task = state.scenario.directory_tasks[name]
    state.box.post(f"/api/tasks/{task.id}/unkeep")
    assert_original_restored(task)
    state.box.post(f"/api/tasks/{task.id}/keep")
    assert_edits_applied(task.directory)


@pytest.mark.parametrize("name", ["failed", "undone"])
def test_undo_of_a_task_with_nothing_kept_changes_no_file(state, name):
    task = state.scenario.directory_tasks[name]
    assert state.box.post(f"/api/tasks/{task.id}/undo")["state"] == "undone"
    assert_original_restored(task)


def assert_original_restored(task):
    """Git objects that no commit refers to may remain, because they change no history."""
    tree = {
        path: entry
        for path, entry in snapshot_tree(task.directory).items()
        if path in task.original_tree or not path.startswith(".git/objects/")
    }
    assert tree == task.original_tree


def test_workspace_layers_can_be_read_and_undone(state):
    def read_view():
        return state.box.run_task("grep -r . | sort | paste -s")["summary"].split()

    assert read_view() == ["b/one.txt:one", "upload.txt:two", "upload.txt:uploaded"]
    state.box.post(f"/api/tasks/{state.scenario.workspace_tasks['second']}/undo")
    assert read_view() == ["a/one.txt:one", "old.txt:old", "upload.txt:uploaded"]


def test_a_purchase_can_be_reversed(state):
    url = f"/api/tasks/{state.scenario.workspace_tasks['purchase']}"
    state.box.post(f"{url}/undo")
    wait_until(lambda: state.box.get(url)["toolCalls"][0]["state"] == "reversed")


def test_device_tokens_stay_valid_or_revoked(state):
    statuses = {
        name: state.box.call("GET", "/api/me", None, {"Authorization": f"Bearer {token}"}).status
        for name, token in state.scenario.device_tokens.items()
    }
    assert statuses == {"phone": 200, "revoked": 401}


def test_the_stored_key_and_webhook_are_used(state):
    task = state.box.run_task(build_model_call(options="--fail"), workspace="reports")
    assert (task["state"], task["costCents"]) == ("done", pytest.approx(0.45))
    assert state.box.call("POST", "/api/webhook/test").status == 200
