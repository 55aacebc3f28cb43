"""Parsing of a task's proxy requests and of a provider's responses."""

import json
import math
import re
import socket
from contextlib import suppress
from unittest.mock import AsyncMock

import pytest
from hypothesis import example
from hypothesis import strategies as st

from box.errors import Invalid
from box.models.hosts import normalize_host
from box.providers.anthropic_messages import create_meter, parse_request
from box.providers.pricing import calculate_charge, create_quote
from box.providers.registry import ANTHROPIC
from box.proxy.egress_policy import EgressPolicy
from box.proxy.server import TaskProxy
from tests.fuzz.bounds import fuzz_with, limit_resources
from tests.fuzz.inputs import (
    LONG_LABEL,
    encode_json,
    mutate_bytes,
    mutate_json,
    mutate_structure,
    mutate_text,
    remove_newlines,
    split_into_chunks,
    split_offsets,
)
from tests.fuzz.peers import send_raw_request
from tools.provider_mock import wire

MODEL = "claude-sonnet-5-6"
IMAGE = {"type": "image", "source": {"type": "base64", "data": "AA=="}}
RESULT = {"type": "tool_result", "tool_use_id": "u", "content": [IMAGE]}
REQUEST = {
    "model": MODEL,
    "max_tokens": 100,
    "speed": "fast",
    "tools": [{"name": "view", "input_schema": {}}, {"type": "bash_20250124"}],
    "messages": [{"role": "user", "content": [RESULT]}],
}
USAGE = {
    "input_tokens": 7,
    "output_tokens": 13,
    "cache_read_input_tokens": 11,
    "cache_creation": {"ephemeral_1h_input_tokens": 5},
    "iterations": [{"model": MODEL, "input_tokens": 7}],
    "speed": "standard",
}
RESPONSE = {
    "model": MODEL,
    "content": [{"type": "text", "text": "Done."}],
    "stop_reason": "end_turn",
    "usage": USAGE,
}
EVENTS = list(wire.iter_events(RESPONSE))


@pytest.fixture
async def proxy_address():
    """The address of a proxy with no allowed hosts or key, which resolves and forwards nothing."""
    policy = EgressPolicy([], [], (), AsyncMock())
    keys = AsyncMock(**{"read.return_value": {}})
    listener = socket.create_server(("127.0.0.1", 0))
    async with TaskProxy(None, ANTHROPIC, keys, policy, None).serve_listener(listener):
        yield listener.getsockname()


@fuzz_with(remove_newlines(mutate_bytes(b"example.test:443", b"[fd00::5]:80", b"192.0.2.1:8080")))
@example(LONG_LABEL.encode())
@example(b"example.test:0")
@example(b"xn--a.test:443")
async def test_any_connect_request_is_rejected_with_an_error_code(proxy_address, target):
    with limit_resources():
        response = await send_raw_request(
            b"CONNECT %s HTTP/1.1\r\n\r\n" % target, socket.AF_INET, proxy_address
        )
    error_body = json.loads(response.partition(b"\r\n\r\n")[2])
    assert error_body["code"] in ("blocked", "bad_host", "bad_request")
    if error_body["code"] == "blocked":
        host, port = re.match(r"The box blocked \[?(.*?)]?:(\d+)\. ", error_body["error"]).groups()
        assert normalize_host(host) == host
        assert port.encode() in target or not re.search(rb":\d+$", target.split()[0])


@fuzz_with(
    remove_newlines(
        mutate_bytes(
            b"http://user:word@example.test:80/a?b=c",
            b"http://[fd00::5]/",
            b"http://me@xn--bcher-kva.test/",
            b"http://127.0.0.1:8888/v1/models",
            b"/v1/models?beta=true",
        )
    )
)
@example(b"http://example.test:65536/")
@example(b"http://[fd00::5]@")
@example(b"http://xn--a.test/")
async def test_any_http_request_returns_400_or_403(proxy_address, target):
    with limit_resources():
        response = await send_raw_request(
            b"GET %s HTTP/1.0\r\n\r\n" % target, socket.AF_INET, proxy_address
        )
    assert re.match(rb"HTTP/1\.. 40[03] ", response)


@fuzz_with(mutate_text("http://127.0.0.1:11434/v1/", "gateway.test/anthropic", "https://[::1]:1"))
@example(LONG_LABEL)
def test_mutated_base_url_is_usable_or_rejected(text):
    with limit_resources(), suppress(Invalid):
        url = ANTHROPIC.get_base_url({ANTHROPIC.url_name: text}, "")
        assert url.scheme in ("http", "https")
        assert url.with_path(f"{url.path.rstrip('/')}/v1/messages").path.endswith("/v1/messages")


@fuzz_with(mutate_json(REQUEST), mutate_json(RESPONSE))
@example(encode_json(REQUEST | {"model": ""}), b"{}")
@example(encode_json(REQUEST | {"max_tokens": True}), b"{}")
def test_any_accepted_model_request_has_a_finite_cost(body, response):
    with limit_resources(), suppress(Invalid):
        request, meter = parse_request(body), create_meter(len(body), 100)
        request.check_bounded()
        meter.read_body(response)
        quote = create_quote(request, request.max_input_tokens)
        assert 0 < quote.get_max_cents(quote.max_output_tokens) < math.inf
        assert all(prefix.max_remaining_tokens >= 0 for prefix in request.list_prefixes())
        limit = request.min_output_tokens
        assert json.loads(request.encode_body(limit))["max_tokens"] == limit
        assert 0 <= calculate_charge(request, meter.get_usage()).cents < math.inf


@fuzz_with(mutate_structure(REQUEST), st.data())
def test_url_source_is_detected_in_any_request_structure(request, data):
    block = {"type": "image", "source": {"type": "url", "url": "https://example.test"}}
    for _ in range(data.draw(st.integers(0, 3))):
        block = {"type": "tool_result", "content": [block]}
    key = data.draw(st.sampled_from(["messages", "system"]))
    request[key] = [request.get(key), {"role": "user", "content": [block]}]
    with suppress(Invalid):
        assert parse_request(encode_json(request)).remote_feature


def encode_event_stream(events):
    return b"".join(b"data: %s\n\n" % encode_json(event) for event in events)


@fuzz_with(
    mutate_structure(EVENTS).map(encode_event_stream) | mutate_bytes(encode_event_stream(EVENTS)),
    split_offsets,
)
def test_cost_of_a_mutated_stream_is_independent_of_chunking(stream, split_offsets):
    def calculate_stream_charge(chunks):
        meter = create_meter(100, 100)
        for chunk in chunks:
            meter.read_chunk(chunk)
        return calculate_charge(parse_request(encode_json(REQUEST)), meter.get_usage())

    with limit_resources():
        assert calculate_stream_charge(
            split_into_chunks(stream, split_offsets)
        ) == calculate_stream_charge([stream])
