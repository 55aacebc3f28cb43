"""The authorisation of every route for every kind of caller."""

import re
from contextlib import closing

import pytest

from box.api.routes import list_api_routes
from box.portal.pages import list_portal_routes
from tests.api.callers import (
    PHONE_V6,
    get_status_and_code,
    make_account_caller,
    make_network_caller,
    make_unix_caller,
    pair_device,
)
from tools.scratch.box import wait_until

ANONYMOUS, DEVICE, OWNER = range(3)
REQUIRED_ROLES = {
    "GET /api/health": ANONYMOUS,
    "POST /api/pair": ANONYMOUS,
    "GET /api/me": DEVICE,
    "DELETE /api/me": DEVICE,
    "GET /api/openapi.json": DEVICE,
    "POST /api/tasks": DEVICE,
    "GET /api/tasks": DEVICE,
    "GET /api/tasks/{}": DEVICE,
    "GET /api/tasks/{}/diff": DEVICE,
    "GET /api/tasks/{}/file": DEVICE,
    "GET /api/tasks/{}/undo": DEVICE,
    "POST /api/tasks/{}/undo": DEVICE,
    "GET /api/workspaces": DEVICE,
    "GET /api/workspaces/{}": DEVICE,
    "GET /api/workspaces/{}/files": DEVICE,
    "POST /api/workspaces/{}/files": DEVICE,
    "GET /api/workspaces/{}/file": DEVICE,
    "PUT /api/workspaces/{}/file": DEVICE,
    "GET /api/workspaces/{}/archive": DEVICE,
    "GET /api/approvals": DEVICE,
    "POST /api/approvals/{}": DEVICE,
    "GET /api/log": DEVICE,
    "GET /api/log/stream": DEVICE,
    "GET /api/apps": DEVICE,
    "GET /api/spending": DEVICE,
    "POST /api/apps/{}/enable": OWNER,
    "POST /api/apps/{}/disable": OWNER,
    "POST /api/tasks/{}/keep": OWNER,
    "POST /api/tasks/{}/unkeep": OWNER,
    "GET /api/log/cursors/{}": OWNER,
    "PUT /api/log/cursors/{}": OWNER,
    "GET /api/owner": OWNER,
    "PUT /api/owner": OWNER,
    "GET /api/settings": OWNER,
    "PATCH /api/settings": OWNER,
    "GET /api/vault": OWNER,
    "PUT /api/vault/{}": OWNER,
    "DELETE /api/vault/{}": OWNER,
    "GET /api/setup": OWNER,
    "POST /api/setup/step": OWNER,
    "POST /api/setup/finish": OWNER,
    "POST /api/pair/start": OWNER,
    "GET /api/devices": OWNER,
    "DELETE /api/devices/{}": OWNER,
    "GET /api/tls": OWNER,
    "PUT /api/tls": OWNER,
    "DELETE /api/tls": OWNER,
    "GET /api/webhook": OWNER,
    "PUT /api/webhook": OWNER,
    "DELETE /api/webhook": OWNER,
    "POST /api/webhook/test": OWNER,
    "GET /api/network": OWNER,
    "PUT /api/network": OWNER,
    "GET /api/update": OWNER,
    "POST /api/update": OWNER,
    "PUT /api/update/file": OWNER,
    "PUT /api/update/feed": OWNER,
    "POST /api/backup": OWNER,
    "POST /api/backup/tickets": OWNER,
    "GET /api/backup/tickets/{}": OWNER,
    "POST /api/restore/preview": OWNER,
    "POST /api/restore": OWNER,
    "GET /api/disk": OWNER,
    "POST /api/reset": OWNER,
    "GET /static/{}/{}": ANONYMOUS,
    "GET /pair": ANONYMOUS,
    "POST /pair": ANONYMOUS,
    "POST /sign-out": DEVICE,
    "GET /": DEVICE,
    "GET /{}": DEVICE,
    "GET /needs-you": DEVICE,
    "GET /tasks": DEVICE,
    "GET /tasks/new": DEVICE,
    "GET /tasks/{}": DEVICE,
    "GET /tasks/{}/change": DEVICE,
    "GET /tasks/{}/preview": DEVICE,
    "GET /history": DEVICE,
    "GET /files": DEVICE,
    "GET /files/{}/preview": DEVICE,
    "GET /log": DEVICE,
    "GET /settings": DEVICE,
    "GET /settings/{}": OWNER,
    "GET /folders": OWNER,
    "GET /setup": OWNER,
    "POST /pairing-code": OWNER,
}
SERVED_ROUTES = [
    f"{route.method} {re.sub(r'{[^}]*}', '{}', route.path)}"
    for route in list_api_routes() + list_portal_routes()
]
PROBED_ROUTES = [
    route for route in SERVED_ROUTES if route not in ("DELETE /api/me", "POST /sign-out")
]
CALLER_ROLES = {
    "api.sock": OWNER,
    "root": OWNER,
    "the owner's account": OWNER,
    "the owner's account over IPv6": OWNER,
    "the owner's phone": OWNER,
    "the owner's browser": OWNER,
    "the owner's token in another account": OWNER,
    "a device": DEVICE,
    "a device over IPv6": DEVICE,
    "a device's browser": DEVICE,
    "root with a device's token": DEVICE,
    "api.sock with a device's token": DEVICE,
    "another account": ANONYMOUS,
    "another account over IPv6": ANONYMOUS,
    "the network": ANONYMOUS,
    "the network over IPv6": ANONYMOUS,
    "a revoked token": ANONYMOUS,
    "root with a revoked token": ANONYMOUS,
    "root with an unknown cookie": ANONYMOUS,
    "root with a password": ANONYMOUS,
    "a visitor of root's reverse proxy": ANONYMOUS,
}


@pytest.fixture(scope="module")
def callers(server, network):
    owner_token, device_token = (
        pair_device(server, owner=True)["token"],
        pair_device(server)["token"],
    )
    revoked = pair_device(server, owner=True)
    server.call("DELETE", f"/api/devices/{revoked['device']['id']}").expect_ok()
    revoked_token = revoked["token"]
    root, guest = make_account_caller(server, "root"), make_account_caller(server, "guest")
    remote, remote_v6 = (
        make_network_caller(server, network),
        make_network_caller(server, network, PHONE_V6),
    )
    cookie = f"box-token-{server.port}"
    return {
        "api.sock": make_unix_caller(server),
        "root": root,
        "the owner's account": make_account_caller(server, "owner"),
        "the owner's account over IPv6": make_account_caller(server, "owner", "::1"),
        "the owner's phone": remote.with_token(owner_token),
        "the owner's browser": remote.with_headers(Cookie=f"__Host-{cookie}={owner_token}"),
        "the owner's token in another account": guest.with_headers(
            authorization=f"bearer  {owner_token}"
        ),
        "a device": remote.with_token(device_token),
        "a device over IPv6": remote_v6.with_token(device_token),
        "a device's browser": guest.with_headers(Cookie=f"other=1; {cookie}={device_token}"),
        "root with a device's token": root.with_token(device_token),
        "api.sock with a device's token": make_unix_caller(server).with_token(device_token),
        "another account": guest,
        "another account over IPv6": make_account_caller(server, "guest", "::1"),
        "the network": remote,
        "the network over IPv6": remote_v6,
        "a revoked token": remote.with_token(revoked_token),
        "root with a revoked token": root.with_token(revoked_token),
        "root with an unknown cookie": root.with_headers(Cookie=f"{cookie}=caf\xe9"),
        "root with a password": root.with_headers(Authorization=f"Basic {owner_token}"),
        "a visitor of root's reverse proxy": root.with_headers(X_Forwarded_For="10.0.0.9"),
    }


def probe_routes(caller):
    """Every id is unknown and every body invalid, so an authorised request changes nothing.

    The sign-out routes revoke the caller's token, so they are left to `test_sign_out.py`.
    """
    statuses = {}
    for route in PROBED_ROUTES:
        method, path = route.replace("{}", "none").split()
        with caller.open(method, path, None if method == "GET" else []) as response:
            statuses[route] = response.status
    return statuses


def test_required_roles_cover_every_route():
    assert sorted(SERVED_ROUTES) == sorted(REQUIRED_ROLES)


@pytest.mark.parametrize("name", CALLER_ROLES)
def test_caller_can_access_only_routes_of_its_role(callers, name):
    denied_status = {ANONYMOUS: 401, DEVICE: 403}.get(CALLER_ROLES[name])
    statuses = {
        route: "allowed" if status in (200, 303, 400, 404, 409) else status
        for route, status in probe_routes(callers[name]).items()
    }
    assert statuses == {
        r: "allowed" if CALLER_ROLES[name] >= REQUIRED_ROLES[r] else denied_status
        for r in PROBED_ROUTES
    }


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site"},
        {"Host": "other.example"},
        {"Host": "localhost.other.example:7700"},
        {"Host": "other.example/://localhost"},
    ],
    ids=str,
)
def test_foreign_origin_or_host_is_rejected_on_every_route(callers, headers):
    assert set(probe_routes(callers["the owner's account"].with_headers(**headers)).values()) == {
        403
    }


def test_remote_cleartext_is_rejected_on_every_route(server, network):
    caller = make_network_caller(server, network, tls=False).with_token(
        pair_device(server, owner=True)["token"]
    )
    assert set(probe_routes(caller).values()) == {400}
    absolute_url_response = caller.call("GET", f"https://{caller.host}/api/vault")
    assert get_status_and_code(absolute_url_response) == (400, "use_https")


@pytest.mark.parametrize("body", [None, b""], ids=["bodiless", "text"])
def test_cross_origin_post_changes_nothing(server, body):
    task = server.complete_task("echo x > x")
    caller = make_account_caller(server, "owner").with_headers(
        Origin="https://other.example", Content_Type="text/plain"
    )
    assert get_status_and_code(caller.call("POST", f"/api/tasks/{task}/undo", body)) == (
        403,
        "foreign_origin",
    )
    assert server.get(f"/api/tasks/{task}")["state"] == "done"


def test_allowed_hosts_are_accepted_on_any_port(server, callers):
    name = server.get("/api/health")["id"]
    server.update_settings(allowedHosts=["https://Box.Example.org:8443/"])
    for host in (f"{name}.local:1", name.upper(), "box.example.org.", "[fd00::1]:9", "10.0.2.15:8"):
        caller = callers["the owner's phone"].with_headers(Host=host, Origin=f"https://{host}")
        assert caller.get("/api/me")["owner"], host
    unencrypted = callers["the owner's phone"].with_headers(Host=name, Origin=f"http://{name}")
    assert get_status_and_code(unencrypted.call("GET", "/api/me")) == (403, "foreign_origin")


def test_client_that_disconnects_immediately_is_not_identified_as_root(server):
    task, guest = server.complete_task("echo y > y"), make_account_caller(server, "guest")
    for _ in range(200):
        with closing(guest.connect()) as sock:
            sock.sendall(
                f"POST /api/tasks/{task}/undo HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
            )
    wait_until(lambda: guest.call("GET", "/api/health").status == 200)
    server.restart()  # Shutdown waits for every accepted request.
    assert server.get(f"/api/tasks/{task}")["state"] == "done"


def test_task_cannot_connect_to_api_port_or_socket(server):
    curl_targets = [
        f"--noproxy '*' 127.0.0.1:{server.port}",
        f"--unix-socket {server.home}/api.sock box",
    ]
    task = server.complete_task(
        "\n".join(f"curl -s {target}/api/me; echo $? >> exits" for target in curl_targets)
    )
    connection_failed_codes = b"7\n7\n"
    response = server.call("GET", f"/api/tasks/{task}/file", path="exits", side="after")
    assert response.body == connection_failed_codes


def test_unauthenticated_error_explains_pairing(callers):
    response = callers["the network"].call("GET", "/api/tasks")
    assert response.headers["WWW-Authenticate"] == "Bearer"
    assert "/api/pair" in response.json["error"]
    assert get_status_and_code(callers["a revoked token"].call("GET", "/api/tasks")) == (
        401,
        "bad_token",
    )
