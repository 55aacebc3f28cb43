"""What a paired device can access, and the effects of revoking it."""

import http.client
import json
from contextlib import ExitStack, closing

import pytest

from box.auth.devices import MAX_OPEN_REQUESTS
from tests.api.callers import (
    get_status_and_code,
    make_network_caller,
    pair_device,
    wait_until_closed,
)
from tests.support.gates import ASK_COMMAND, release_task, wait_for_approval
from tools.scratch.box import wait_until


@pytest.fixture
def paired(server):
    return pair_device(server)


@pytest.fixture
def phone(server, network, paired):
    return make_network_caller(server, network).with_token(paired["token"])


def revoke_device(server, paired):
    return server.call("DELETE", f"/api/devices/{paired['device']['id']}").expect_ok()


def test_device_can_run_approve_and_undo_workspace_task(server, phone, paired):
    script = {"worker": "script", "prompt": f"{ASK_COMMAND}; echo hi > a"}
    task = phone.call("POST", "/api/tasks", script).expect_ok()["id"]
    decision = phone.call(
        "POST", f"/api/approvals/{wait_for_approval(server, task)['id']}", {"approved": True}
    )
    assert decision.expect_ok()["by"] == f"Phone ({paired['device']['id']})"
    server.wait_for_task(task)
    assert phone.get(f"/api/tasks/{task}/diff")["changes"] == [{"path": "a", "change": "added"}]
    assert phone.call("POST", f"/api/tasks/{task}/undo").expect_ok()["state"] == "undone"


def test_folder_task_is_indistinguishable_from_missing_task(server, phone, directory):
    task = server.submit_task(f"{ASK_COMMAND}; echo x > x", folder=directory)
    approval, workspace = (
        wait_for_approval(server, task)["id"],
        server.get(f"/api/tasks/{task}")["workspace"],
    )

    def assert_hidden(method, url, real_id, body=None):
        fake_id = real_id[:-1] + ("0" if real_id[-1] != "0" else "1")
        hidden, missing = (
            phone.call(method, url.format(name), body) for name in (real_id, fake_id)
        )
        assert hidden.status == 404, url
        assert hidden.body.replace(real_id.encode(), fake_id.encode()) == missing.body, url

    assert_hidden("POST", "/api/approvals/{}", approval, {"approved": False})
    assert release_task(server, task)["state"] == "done"
    server.post(f"/api/tasks/{task}/keep")
    for suffix in ("", "/diff", "/undo", "/file?path=x&side=after"):
        assert_hidden("GET", "/api/tasks/{}" + suffix, task)
    for url in ("/api/log?task={}", "/api/log/stream?task={}"):
        assert_hidden("GET", url, task)
    for suffix in ("", "/files", "/file?path=x", "/archive"):
        assert_hidden("GET", "/api/workspaces/{}" + suffix, workspace)
    assert_hidden("POST", "/api/tasks/{}/undo", task)
    assert "Only the owner" in phone.call("POST", f"/api/tasks/{task}/undo").json["error"]
    assert (directory / "x").exists()
    for query in (f"prefix={task}", f"workspace={workspace}", "review=kept"):
        assert phone.get(f"/api/tasks?{query}") == []
    assert phone.get(f"/api/approvals?task={task}") == []
    listings = [phone.get(f"/api/{name}") for name in ("tasks", "approvals", "workspaces", "log")]
    for secret in (task, approval, directory.name):
        assert secret not in json.dumps(listings)


def test_device_cannot_probe_or_write_directories(server, phone, directory):
    for target in ({"folder": str(directory)}, {"folders": ["/nowhere"]}):
        response = phone.call(
            "POST", "/api/tasks", {"worker": "script", "prompt": "true", **target}
        )
        assert get_status_and_code(response) == (403, "owner_only")
    workspace = server.run_task("true", folder=directory)["workspace"]
    assert phone.call("PUT", f"/api/workspaces/{workspace}/file?path=a", b"x").status == 400
    assert get_status_and_code(phone.call("GET", "/api/log?reader=desktop")) == (403, "owner_only")


def test_device_stream_contains_only_workspace_task_events(server, phone, directory):
    with phone.open("GET", "/api/log/stream") as stream:
        server.complete_task("echo x > x", folder=directory)
        server.update_settings(name="Attic")
        pair_device(server)
        visible = server.complete_task("true")
        first = next(line for line in stream if line.startswith(b"data: "))
    assert json.loads(first[6:])["task"] == visible


def test_owner_device_can_keep(server, network, directory):
    phone = make_network_caller(server, network).with_token(
        pair_device(server, owner=True)["token"]
    )
    task = server.complete_task("echo x > x", folder=directory)
    phone.call("POST", f"/api/tasks/{task}/keep").expect_ok()
    assert (directory / "x").read_text() == "x\n"


def test_revocation_aborts_stream_and_download(server, network, phone, paired, workspace):
    server.complete_task("head -c 100000000 /dev/zero > big", workspace=workspace)
    other = make_network_caller(server, network).with_token(pair_device(server)["token"])
    with (
        phone.open("GET", "/api/log/stream") as stream,
        phone.open("GET", f"/api/workspaces/{workspace}/file?path=big") as download,
        other.open("GET", "/api/log/stream") as other_stream,
    ):
        assert revoke_device(server, paired)["revoked"]
        later = server.complete_task("true")
        for response in (stream, download):
            with pytest.raises((http.client.IncompleteRead, OSError)):
                response.read()
        assert any(later.encode() in line for line in other_stream)
    assert get_status_and_code(phone.call("GET", "/api/tasks")) == (401, "bad_token")


def test_revocation_aborts_upload(server, phone, paired, workspace):
    before = set((server.home / "tasks").glob("*/upper/half"))
    with closing(phone.connect()) as sock:
        sock.sendall(
            f"PUT /api/workspaces/{workspace}/file?path=half HTTP/1.1\r\nHost: localhost\r\n"
            f"Authorization: Bearer {paired['token']}\r\nContent-Length: 2\r\n\r\nx".encode()
        )
        [partial_file] = wait_until(
            lambda: set((server.home / "tasks").glob("*/upper/half")) - before
        )
        revoke_device(server, paired)
        assert wait_until_closed(sock)
    wait_until(lambda: not partial_file.exists())
    assert server.get("/api/tasks", workspace=workspace) == []


def test_self_revocation_gets_response_and_invalidates_pairing_codes(server, network):
    paired = pair_device(server, owner=True)
    phone = make_network_caller(server, network).with_token(paired["token"])
    code = phone.call("POST", "/api/pair/start", {"owner": True}).expect_ok()["code"]
    revoked = phone.call("DELETE", f"/api/devices/{paired['device']['id']}").expect_ok()
    assert revoked == revoke_device(server, paired)
    assert revoked in server.get("/api/devices")
    again = phone.call("POST", "/api/pair", {"code": code, "name": "Back in"})
    assert get_status_and_code(again) == (403, "wrong_code")


def test_concurrent_requests_per_device_are_limited(phone):
    with ExitStack() as streams:
        for _ in range(MAX_OPEN_REQUESTS):
            assert streams.enter_context(phone.open("GET", "/api/log/stream")).status == 200
        assert get_status_and_code(phone.call("GET", "/api/tasks")) == (429, "too_many_open")
    wait_until(lambda: phone.call("GET", "/api/tasks").status == 200)
