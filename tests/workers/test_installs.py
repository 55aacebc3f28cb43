import threading
from http.server import BaseHTTPRequestHandler

import pytest

from tests.support.agents import serve_http, use_anthropic_mock, wait_for_end
from tests.support.leftovers import IDLE, list_resources
from tools.scratch.box import wait_until

CLAUDE_TASK = {"worker": "claude", "prompt": "Say hello"}


def list_installed_versions(box):
    return [path.name for path in (box.home / "programs/claude").iterdir()]


@pytest.mark.slow
def test_concurrent_tasks_share_one_install(make_box, registry):
    with make_box(NPM_CONFIG_REGISTRY=registry) as box, use_anthropic_mock(box):
        task_ids = [box.post("/api/tasks", CLAUDE_TASK)["id"] for _ in range(2)]
        first, second = (wait_for_end(box, task_id) for task_id in task_ids)
        assert first["state"] == second["state"] == "done"
        assert "Downloading Claude Code: 32 of 158 MB" in [step["text"] for step in first["steps"]]
        assert not any("Downloading" in step["text"] for step in second["steps"])
        assert len(list_installed_versions(box)) == 1


@pytest.mark.parametrize(("status", "expected_error"), [(200, "pinned hash"), (404, "(404)")])
def test_a_bad_download_is_never_run(make_box, status, expected_error):
    class BadDownloadHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 %d X\r\n\r\nsomething else" % status)

    with (
        serve_http(BadDownloadHandler) as port,
        make_box(NPM_CONFIG_REGISTRY=f"http://127.0.0.1:{port}") as box,
    ):
        box.vault.write_text("ANTHROPIC_API_KEY=key\n")
        assert (
            expected_error in wait_for_end(box, box.post("/api/tasks", CLAUDE_TASK)["id"])["error"]
        )
        assert list_installed_versions(box) == []


def test_undo_does_not_wait_for_a_download(make_box):
    request_received, test_finished = threading.Event(), threading.Event()

    class StalledHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            request_received.set()
            test_finished.wait(120)

    with (
        serve_http(StalledHandler) as port,
        make_box(NPM_CONFIG_REGISTRY=f"http://127.0.0.1:{port}") as box,
    ):
        box.vault.write_text("ANTHROPIC_API_KEY=key\n")
        task_id = box.post("/api/tasks", CLAUDE_TASK)["id"]
        wait_until(request_received.is_set)
        assert box.post(f"/api/tasks/{task_id}/undo")["state"] == "undone"
        test_finished.set()
        assert list_installed_versions(box) == []
        assert list_resources(box) == IDLE
