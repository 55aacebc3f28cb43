"""Helpers for tests that run tasks against the provider mock."""

import json
import shlex
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

from tools.provider_mock.server import ProviderMock

KEY = "sk-mock-5f0c2e8a91d74b36"
MODEL = "claude-sonnet-4-6"
"""$3 per million input tokens and $15 per million output: a default mock call costs 0.45 cents."""


@contextmanager
def use_anthropic_mock(box):
    with ProviderMock(KEY).serve() as mock:
        box.vault.write_text(f"ANTHROPIC_API_KEY={KEY}\nANTHROPIC_BASE_URL={mock.url}\n")
        try:
            yield mock
        finally:
            box.vault.write_text("")


def build_model_call(path="/v1/messages", options="", **fields):
    """Return a shell command that calls the model through the proxy."""
    body = {"model": MODEL, "max_tokens": 100, "messages": [{"role": "user", "content": "Hi"}]}
    if path.endswith("/count_tokens"):
        del body["max_tokens"]
    headers = '-H "x-api-key: $ANTHROPIC_API_KEY" -H "anthropic-version: 2023-06-01"'
    data = shlex.quote(json.dumps(body | fields))
    return f'curl -sSN {options} {headers} "$ANTHROPIC_BASE_URL{path}" -d {data}'


def read_output(box, task):
    return (box.home / "tasks" / task["id"] / "worker.log").read_text()


def wait_for_end(box, task_id):
    box.wait_for_task(task_id)
    return box.get(f"/api/tasks/{task_id}")


def list_events(box, task_id, kind):
    return [event for event in box.get("/api/log", task=task_id) if event["type"] == kind]


def resolve_approval(box, approval, approved):
    return box.post(f"/api/approvals/{approval['id']}", {"approved": approved})


def list_tool_results(call):
    """Return the `tool_result` blocks of a request that the mock received."""
    contents = [m["content"] for m in call.body["messages"] if isinstance(m["content"], list)]
    return [block for content in contents for block in content if block["type"] == "tool_result"]


@contextmanager
def serve_http(handler, tls=None):
    """Serve `handler` on loopback in a thread, and yield the port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
            thread.join()
