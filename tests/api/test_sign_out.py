"""Signing out revokes the caller's token, and no other."""

import pytest

from tests.api.callers import get_status_and_code, make_account_caller, pair_device

ROUTES = [("DELETE", "/api/me"), ("POST", "/sign-out")]


@pytest.mark.parametrize("is_owner", [False, True])
@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_sign_out_revokes_the_callers_token(server, method, path, is_owner):
    guest, paired = make_account_caller(server, "guest"), pair_device(server, owner=is_owner)
    device, other_device = (
        guest.with_token(paired["token"]),
        guest.with_token(pair_device(server)["token"]),
    )
    device.call(method, path).expect_ok()
    assert get_status_and_code(device.call("GET", "/api/me")) == (401, "bad_token")
    assert other_device.call("GET", "/api/me").status == 200
    revoked_ids = [e["device"] for e in server.get("/api/log") if e["type"] == "device.revoked"]
    assert revoked_ids[-1] == paired["device"]["id"]


@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_anonymous_caller_cannot_sign_out(server, method, path):
    assert get_status_and_code(make_account_caller(server, "guest").call(method, path)) == (
        401,
        "unauthenticated",
    )


def test_tokenless_owner_has_no_token_to_revoke(server):
    assert get_status_and_code(server.call("DELETE", "/api/me")) == (409, "no_token")
    assert server.call("POST", "/sign-out").status == 200
