"""Fuzz tests of the client's input parsing and response handling."""

import ipaddress
from contextlib import ExitStack, suppress
from decimal import Decimal
from unittest.mock import Mock

from hypothesis import example
from hypothesis import strategies as st

from box.client.endpoints import Remote, parse_fingerprint
from box.client.errors import ClientError, Unusable
from box.client.login import read_login, save_login
from box.client.stream import EventStream
from box.client.transport import Exchange
from box.errors import Invalid
from box.formatting import parse_dollars
from tests.fuzz.bounds import fuzz_with, limit_resources
from tests.fuzz.inputs import (
    LONG_LABEL,
    encode_json,
    mutate_bytes,
    mutate_json,
    mutate_text,
    vary_formatting,
)
from tests.fuzz.peers import create_preloaded_socket_pair

FINGERPRINT = bytes(range(32)).hex(":").upper()
ERROR_BODY = {"error": "Changed meanwhile.", "code": "conflict", "conflicts": ["a"]}
EVENT = {"seq": 1, "at": "2026-01-01T00:00:00.000Z", "type": "task.step", "prev": "0" * 64}


def build_sized_response(status, body):
    return b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body)


def build_chunked_response(body):
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    return head + b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)


def build_event_response(data):
    return build_chunked_response(b"retry: 1000\n\nid: 1\ndata: %s\n\n" % data)


def create_mock_endpoint(response, stack):
    connection, _ = map(stack.enter_context, create_preloaded_socket_pair(response))
    return Mock(host="localhost", token=None, connect=lambda: connection)


@fuzz_with(
    mutate_bytes(
        build_sized_response(200, encode_json(EVENT)), build_chunked_response(encode_json(EVENT))
    )
    | st.builds(build_sized_response, st.sampled_from([200, 409]), mutate_json(ERROR_BODY))
)
@example(build_sized_response(409, b'{"error": {"message": "No."}, "conflicts": true}'))
@example(build_chunked_response(b"{}").replace(b"\r\n2", b"\r\n-9"))
def test_any_response_parses_or_raises_client_error(response):
    with ExitStack() as stack, limit_resources():
        try:
            with Exchange(create_mock_endpoint(response, stack), 5) as exchange:
                exchange.send("GET", "/api/health", {})
                exchange.json()
        except ClientError as error:
            values = [error.code, error.error, *error.body.get("conflicts", ())]
            assert all(isinstance(value, str) for value in values)


@fuzz_with(
    mutate_bytes(build_event_response(encode_json(EVENT)))
    | mutate_json(EVENT).map(build_event_response)
)
@example(build_event_response(b"{}"))
@example(build_event_response(b"[" * 5000))
def test_a_stream_tracks_the_last_sequence_number(response):
    with ExitStack() as stack, limit_resources(), suppress(ClientError):
        stream = EventStream(create_mock_endpoint(response, stack), 0, None, None)
        for event in stream._read_events():
            assert isinstance(event.seq, int)
            assert stream.after == event.seq


@fuzz_with(mutate_text("gurt-bf07fe.local", "https://[fd00::5]:7700/", "http://127.0.0.1:7700"))
@example(LONG_LABEL)
def test_an_address_round_trips_and_http_is_loopback_only(text):
    try:
        with limit_resources():
            endpoint = Remote(text, None)
    except Unusable:
        return
    assert Remote(endpoint.url, None).url == endpoint.url
    if endpoint.url.startswith("http://"):
        name = endpoint.host.rpartition(":")[0].strip("[]")
        assert name == "localhost" or ipaddress.ip_address(name).is_loopback


@fuzz_with(mutate_text(FINGERPRINT, f"SHA256 Fingerprint={FINGERPRINT}", bytes(32).hex()))
def test_fingerprint_normalisation_is_idempotent(text):
    with limit_resources(), suppress(Unusable):
        fingerprint = parse_fingerprint(text)
        assert (parse_fingerprint(fingerprint), len(fingerprint)) == (fingerprint, 95)


@fuzz_with(
    mutate_text("0.50", "$1,200.5", "2 usd", "15 cents") | st.text("0159.,$c -e", max_size=7)
)
def test_an_amount_is_rejected_or_parsed_exactly(text):
    with limit_resources(), suppress(Invalid):
        cents = parse_dollars(text)
        assert 0 <= cents < 10**11
        if text.replace(".", "").isdigit():
            assert cents == Decimal(text) * 100


@fuzz_with(
    vary_formatting(f"SHA256 Fingerprint={FINGERPRINT}"),
    vary_formatting("1,200.5 usd"),
    vary_formatting("box.local"),
)
def test_values_parse_despite_case_and_whitespace(fingerprint, amount, address):
    assert parse_fingerprint(fingerprint) == FINGERPRINT
    assert parse_dollars(amount) == 120_050
    assert Remote(address, None).url == Remote("box.local", None).url


@fuzz_with(mutate_json({"url": "https://box.test:7700", "fingerprint": FINGERPRINT, "token": "t"}))
@example(saved=b"[" * 5000)
def test_a_saved_login_is_rejected_or_round_trips(scratch_directory, monkeypatch, saved):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(scratch_directory))
    monkeypatch.setattr("os.fsync", lambda fd: None)
    (scratch_directory / "box").mkdir(exist_ok=True)
    (scratch_directory / "box/login.json").write_bytes(saved)
    with limit_resources(), suppress(ClientError):
        save_login(endpoint := read_login())
        assert vars(read_login()) == vars(endpoint)
