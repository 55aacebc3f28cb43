"""Pairing with a new Server, and the storage of tokens."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from box.api.callers import get_request_token, set_token_cookie
from tests.api.callers import (
    STRANGER_V4,
    get_status_and_code,
    make_account_caller,
    make_network_caller,
    make_unix_caller,
    pair_device,
)

SEED_TOKEN = "seed-0123456789abcdefghijklmnop"


def test_new_server_is_claimed_only_with_valid_code(make_box, network):
    box = make_box(BOX_LISTEN="0.0.0.0", BOX_OWNER="")
    box.start()
    stranger, laptop = (
        make_network_caller(box, network, STRANGER_V4),
        make_network_caller(box, network),
    )
    assert stranger.call("POST", "/api/pair/start", {"owner": True}).status == 401
    console = make_unix_caller(box)
    codes = [
        console.call("POST", "/api/pair/start", {"owner": True}).expect_ok() for _ in range(20)
    ]
    guess = {"code": "0000-0000-0000", "name": "Stranger"}
    while (response := stranger.call("POST", "/api/pair", guess)).status == 403:
        pass
    assert get_status_and_code(response) == (429, "rate_limited")
    assert 1 <= int(response.headers["Retry-After"]) <= 10
    typed_code = f" {codes[0]['code'].lower().replace('-', ' ')}\n"
    paired = laptop.call("POST", "/api/pair", {"code": typed_code, "name": " Laptop "}).expect_ok()
    assert laptop.with_token(paired["token"]).get("/api/me") == {
        "owner": True,
        "device": paired["device"],
    }
    assert [(event["type"], event.get("name")) for event in box.get("/api/log")] == [
        ("pairing.started", None),
        ("device.paired", "Laptop"),
    ]


def test_concurrent_requests_redeem_code_once(server):
    body = {"code": server.post("/api/pair/start")["code"], "name": "Twin"}
    with ThreadPoolExecutor(6) as pool:
        responses = list(pool.map(lambda _: server.call("POST", "/api/pair", body), range(6)))
    assert sorted(response.status for response in responses) == [200, 403, 403, 403, 403, 403]


def test_code_determines_role_and_survives_invalid_request(server):
    code = server.post("/api/pair/start")["code"]
    for invalid_fields in ({"name": "Phone", "owner": True}, {"name": " "}, {}):
        assert server.call("POST", "/api/pair", {"code": code, **invalid_fields}).status == 400
    assert not server.post("/api/pair", {"code": code, "name": "Phone"})["device"]["owner"]


def test_tokens_survive_crash_and_are_not_stored_in_plaintext(dedicated_box):
    code = dedicated_box.post("/api/pair/start")["code"]
    valid, revoked = (
        dedicated_box.post("/api/pair", {"code": code, "name": "Kept"}),
        pair_device(dedicated_box),
    )
    dedicated_box.call("DELETE", f"/api/devices/{revoked['device']['id']}").expect_ok()
    dedicated_box.restart(kill=True)
    guest = make_account_caller(dedicated_box, "guest")
    assert guest.with_token(valid["token"]).get("/api/me")["device"] == valid["device"]
    assert guest.with_token(revoked["token"]).call("GET", "/api/me").status == 401
    stored = json.loads((dedicated_box.home / "devices.json").read_text())["devices"]
    assert [(device["owner"], device["revoked"]) for device in stored] == [
        (False, False),
        (False, True),
    ]
    files = [
        dedicated_box.service_log,
        *filter(lambda path: path.is_file(), dedicated_box.home.iterdir()),
    ]
    written = b"".join(path.read_bytes() for path in files if path.name != "reserve")
    for secret in (valid["token"], revoked["token"], code, code.replace("-", "")):
        assert secret.encode() not in written
    assert stored[0]["tokenSha256"] not in json.dumps(dedicated_box.get("/api/devices"))


def test_seed_token_is_imported_once(make_box, scratch_directory):
    (scratch_directory / "box.owner-token").write_bytes(f"\ufeff{SEED_TOKEN}\r\n".encode())
    box = make_box(CREDENTIALS_DIRECTORY=scratch_directory, BOX_OWNER="")
    box.start()
    box.restart()
    token_holder = make_account_caller(box, "guest").with_token(SEED_TOKEN)
    [device] = token_holder.get("/api/devices")
    assert device["owner"]
    box.call("DELETE", f"/api/devices/{device['id']}").expect_ok()
    box.restart()
    assert token_holder.call("GET", "/api/me").status == 401
    assert len(box.get("/api/devices")) == 1


def test_weak_seed_token_is_rejected_and_not_logged(make_box, scratch_directory):
    (scratch_directory / "box.owner-token").write_text("hunter2\n")
    box = make_box(CREDENTIALS_DIRECTORY=scratch_directory)
    box.start()
    assert box.get("/api/devices") == []
    assert "box.owner-token" in box.service_log.read_text()
    assert "hunter2" not in box.service_log.read_text()


@pytest.mark.parametrize("tls", [True, False])
def test_cookie_is_http_only_and_specific_to_port(tls):
    def make_request(port, **headers):
        headers["Host"] = f"localhost:{port}"
        return make_mocked_request("GET", "/", headers, sslcontext=tls or None)

    response = web.Response()
    set_token_cookie(make_request(7700), response, "token")
    [cookie] = response.cookies.values()
    flags = cookie["httponly"], cookie["samesite"], cookie["secure"], cookie["path"]
    assert flags == (True, "Strict", tls, "/")
    assert get_request_token(make_request(7700, Cookie=f"{cookie.key}=token")) == "token"
    assert get_request_token(make_request(7701, Cookie=f"{cookie.key}=token")) is None
    set_token_cookie(make_request(7700), response, None)
    assert response.cookies[cookie.key]["max-age"] == "0"
