"""Parsing of a task's broker requests, and of the events that agent programs emit."""

import argparse
import asyncio
import json
import re
import socket
from contextlib import suppress

import pytest
from hypothesis import example
from hypothesis import strategies as st

from box.linux.sockets import listen_unix
from box.models.broker import NewCall, Question
from box.tasks.execution.broker import Action, serve_broker
from box.workers import broker, claude, droid
from box.workers.external_agent import AgentState
from tests.fuzz.bounds import fuzz_with, limit_resources
from tests.fuzz.inputs import (
    encode_json,
    file_names,
    mutate_bytes,
    mutate_json,
    mutate_structure,
    mutate_text,
)
from tests.fuzz.peers import send_raw_request

MESSAGES = {
    b"/ask": {"question": "May I?", "costCents": 5, "key": "once"},
    b"/call": {"tool": "shopping_buy", "input": {"item": "paper", "quantity": 2}, "key": "once"},
}
TEXT_BLOCK = {"type": "text", "text": "Reading."}
TOOL_USE_BLOCK = {"type": "tool_use", "name": "Bash", "input": {"command": "ls"}}
EVENTS = {
    claude: [
        {
            "type": "assistant",
            "session_id": "s",
            "message": {"content": [TEXT_BLOCK, TOOL_USE_BLOCK]},
        },
        {"type": "result", "is_error": False, "result": "Done."},
        {"type": "result", "is_error": True, "errors": ["No key."]},
    ],
    droid: [
        {"type": "system", "session_id": "s"},
        {"type": "message", "role": "assistant", "text": "Reading."},
        {"type": "tool_call", "toolName": "Execute", "parameters": {"command": "ls"}},
        {"type": "error", "message": "No key."},
        {"type": "completion", "finalText": "Done."},
    ],
}


@pytest.fixture
async def socket_path(scratch_directory, monkeypatch):
    """The socket path of a broker that echoes each parsed message."""

    async def echo_message(message):
        return message

    actions = {"/ask": Action(Question, echo_message), "/call": Action(NewCall, echo_message)}
    monkeypatch.setenv("BOX_SOCKET", path := str(scratch_directory / "broker.sock"))
    async with serve_broker(listen_unix(scratch_directory / "broker.sock"), actions):
        yield path


def encode_post_request(path, body):
    return b"POST %s HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s" % (path, len(body), body)


@fuzz_with(
    st.one_of(st.tuples(st.just(path), mutate_json(sample)) for path, sample in MESSAGES.items())
)
@example((b"/call", b'{"tool": "any", "input": {"price": 1e999}}'))
@example((b"/call", b'{"tool": "any", "input": {"deep": %s}}' % (b"[" * 900 + b"]" * 900)))
async def test_any_message_gets_a_strict_json_response(socket_path, message):
    with limit_resources():
        response = await send_raw_request(
            encode_post_request(*message), socket.AF_UNIX, socket_path
        )
    head, _, body = response.partition(b"\r\n\r\n")
    payload = json.loads(body, parse_constant=pytest.fail)
    assert head.split()[1] == b"200" or payload["code"] in ("invalid_json", "invalid_request")


@fuzz_with(file_names)
@example("\udce9")
async def test_tool_input_round_trips_any_file_name(socket_path, name):
    tool_input = {"file": name, "sizes": [1, 0.5, None, 2**70]}
    payload = await asyncio.to_thread(broker.send_request, "call", tool="any", input=tool_input)
    assert payload["input"] == tool_input


@fuzz_with(mutate_text('{"item": ["paper", 2]}'))
@example("[" * 100_000)
def test_json_argument_is_parsed_or_raises_argument_type_error(text):
    with limit_resources(), suppress(argparse.ArgumentTypeError):
        assert encode_json(broker._parse_json(text)) == encode_json(json.loads(text))


@fuzz_with(mutate_bytes(b"/ask", b"http://me@[::1]/ask"))
@example(b"http://[::1]@/ask")
@example(b"http://xn--a.test/ask")
@example(b"/a b")
async def test_malformed_request_target_is_rejected_without_logging(socket_path, caplog, path):
    caplog.clear()
    response = await send_raw_request(
        encode_post_request(re.sub(rb"[\r\n]", b"", path), b"{}"), socket.AF_UNIX, socket_path
    )
    assert re.match(rb"HTTP/1\.. 40[04] ", response)
    assert not caplog.records


@pytest.mark.parametrize("size", [2 << 20, 20 << 20])
async def test_oversized_message_error_states_the_limit(socket_path, size):
    with pytest.raises(broker.BrokerError, match="up to 1 MiB"):
        await asyncio.to_thread(broker.send_request, "call", tool="any", input={"text": "x" * size})


@fuzz_with(
    st.one_of(
        st.tuples(st.just(worker), mutate_structure(*samples)) for worker, samples in EVENTS.items()
    )
)
@example((claude, {"type": "assistant", "message": {"content": "Reading."}}))
@example((droid, {"type": "tool_call", "toolName": "Execute"}))
def test_malformed_agent_event_does_not_crash_the_worker(monkeypatch, worker_and_event):
    (worker, event), progress, steps = worker_and_event, AgentState(), []
    monkeypatch.setattr(broker, "send_request", lambda action, text: steps.append(text))
    worker._handle_event(event, progress)
    assert all(isinstance(value, str | None) for value in (*vars(progress).values(), *steps))
