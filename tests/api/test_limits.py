"""The service stays available under large, malformed, slow and frequent requests."""

import http.client
import select
from contextlib import ExitStack, closing

import pytest

from box.api.app import MAX_ANONYMOUS_BODY_BYTES, MAX_BODY_BYTES, REQUEST_BURST
from box.api.connections import MAX_IDLE_CONNECTIONS
from tests.api.callers import (
    STRANGER_V4,
    get_status_and_code,
    make_account_caller,
    make_network_caller,
    pair_device,
    wait_until_closed,
)
from tools.scratch.box import wait_until


def test_oversized_body_is_rejected(server, network):
    def make_padded_body(size):
        return b"{}".ljust(size)

    stranger = make_network_caller(server, network)
    assert server.call("PATCH", "/api/settings", make_padded_body(MAX_BODY_BYTES - 1)).status == 200
    for response in (
        server.call("PATCH", "/api/settings", make_padded_body(MAX_BODY_BYTES + 1)),
        stranger.call("POST", "/api/pair", make_padded_body(MAX_ANONYMOUS_BODY_BYTES + 1)),
    ):
        assert get_status_and_code(response) == (413, "too_large")


def test_rate_limit_applies_per_source(server):
    guest = make_account_caller(server, "guest")
    with closing(http.client.HTTPConnection(guest.host)) as connection:
        connection.sock = guest.connect()

        def get_health_status():
            connection.request("GET", "/api/health")
            with connection.getresponse() as response:
                response.read()
                return response.status

        assert {get_health_status() for _ in range(REQUEST_BURST)} == {200}
        assert any(get_health_status() == 429 for _ in range(20 * REQUEST_BURST))
    assert make_account_caller(server, "owner").get("/api/health")["ok"]
    assert guest.with_token(pair_device(server)["token"]).get("/api/tasks") == []
    wait_until(lambda: guest.call("GET", "/api/health").status == 200)


@pytest.mark.parametrize(
    "initial_bytes", [b"", b"\x16\x03\x01", b"GET / HTTP/1.1\r\nHo"], ids=["silent", "tls", "http"]
)
def test_idle_limit_evicts_only_connections_of_largest_source(server, network, initial_bytes):
    token = pair_device(server)["token"]
    stranger = make_network_caller(server, network, STRANGER_V4, tls=False)
    same_address_device = make_network_caller(server, network, STRANGER_V4).with_token(token)
    with ExitStack() as stack:
        idle_socket = stack.enter_context(make_network_caller(server, network).connect())
        stream = stack.enter_context(same_address_device.open("GET", "/api/log/stream"))
        poller = select.poll()
        for _ in range(MAX_IDLE_CONNECTIONS + 50):
            sock = stack.enter_context(stranger.connect())
            sock.sendall(initial_bytes)
            poller.register(sock, select.POLLRDHUP)
        wait_until(lambda: len(poller.poll(0)) >= 50, timeout=30)
        assert same_address_device.get("/api/me")["device"]
        idle_socket.sendall(b"GET /api/health HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert idle_socket.recv(12) == b"HTTP/1.1 200"
        task = server.complete_task("true")
        assert any(task.encode() in line for line in stream)


@pytest.mark.slow
def test_connection_is_closed_after_handshake_timeout(server, network):
    caller = make_network_caller(server, network, tls=False)
    with caller.connect() as silent, caller.connect() as incomplete_handshake:
        incomplete_handshake.sendall(b"\x16\x03\x01")
        assert wait_until_closed(silent)
        assert wait_until_closed(incomplete_handshake)


@pytest.mark.parametrize(
    "data",
    [
        b"GET /api/me HTTP/1.1\r\nAuthorization: Bearer gurt_secret\x00\r\n\r\n",
        b"GET /" + b"gurt_secret" * 2000 + b" HTTP/1.1\r\n\r\n",
        b"\x16gurt_secret, which is no handshake",
        b"POST /api/pair HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
        b"Content-Encoding: gzip\r\nContent-Length: 11\r\n\r\ngurt_secret",
    ],
    ids=["header", "long", "handshake", "encoding"],
)
def test_malformed_request_is_not_logged(server, data):
    before = server.service_log.read_text()
    with make_account_caller(server, "root").connect() as sock:
        sock.sendall(data)
        assert b" 500 " not in sock.recv(20)
        assert wait_until_closed(sock)
    assert server.get("/api/health")["ok"]
    assert server.service_log.read_text() == before
