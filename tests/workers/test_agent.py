"""Behaviour that is specific to the built-in agent."""

import json
from unittest.mock import ANY

import pytest
from PIL import Image

from tests.support.agents import list_tool_results, use_anthropic_mock, wait_for_end
from tools.scratch.machine import chown_to_owner

pytestmark = pytest.mark.slow


def make_tool_turn(tool, **tool_input):
    return {"tool": tool, "input": tool_input}


@pytest.fixture
def mock(box):
    with use_anthropic_mock(box) as mock:
        yield mock


@pytest.fixture
def run_agent(box, directory):
    def submit_and_wait(**fields):
        chown_to_owner(directory)
        request = {"prompt": "Tidy the receipts", "folder": str(directory), **fields}
        return wait_for_end(box, box.post("/api/tasks", request)["id"])

    return submit_and_wait


def test_the_agent_views_media_and_continues_after_tool_errors(box, mock, directory, run_agent):
    Image.new("RGB", (600, 800), "white").save(directory / "scan.pdf")
    Image.new("RGB", (600, 800), "white").save(directory / "photo.png")
    mock.turns = [
        make_tool_turn("view", path="scan.pdf", count=None)
        | {"thinking": "A scan.", "text": "Looking."},
        make_tool_turn("view", path="photo.png"),
        make_tool_turn("view", name="photo.png"),
        make_tool_turn("no_such_tool"),
        make_tool_turn("write", path="half.txt", text="unfinish") | {"stop_reason": "max_tokens"},
        make_tool_turn("write", path="missing.txt", text="None\n"),
        {"text": "Done."},
    ]
    mock.faults = ["ok", "error", "ok", "Could not process image"]
    task = run_agent()
    assert (task["worker"], task["state"]) == ("agent", "done")
    thinking, text, call = mock.calls[-1].body["messages"][1]["content"]
    assert thinking == {"type": "thinking", "thinking": "A scan.", "signature": "s"}
    assert text == {"type": "text", "text": "Looking."}
    assert call == {"type": "tool_use", "id": ANY, "name": "view", "input": mock.turns[0]["input"]}
    results = list_tool_results(mock.calls[-1])
    assert results[0]["content"][-1]["type"] == "image"
    assert "Could not process image" in results[1]["content"][-1]["text"]
    assert [result["is_error"] for result in results] == [False, False, True, True, True, False]
    changes = box.get(f"/api/tasks/{task['id']}/diff")["changes"]
    assert changes == [{"path": "missing.txt", "change": "added"}]
    for call in mock.calls:
        assert "cache_control" in call.body["system"][-1]
        assert "cache_control" in call.body["messages"][-1]["content"][-1]
        assert call.body["system"] == mock.calls[0].body["system"]


def test_a_full_context_is_compacted_into_notes(mock, run_agent):
    full_context = {
        "usage": {"input_tokens": 10, "cache_read_input_tokens": 150_000, "output_tokens": 10}
    }
    mock.turns = [
        make_tool_turn("bash", command="seq 1000"),
        make_tool_turn("bash", command="echo small"),
        make_tool_turn("bash", command="true") | full_context,
        {"text": "Done at last."},
    ]
    mock.faults = ["ok", "ok", "prompt is too long: 210000 tokens > 200000 maximum"]
    assert run_agent()["summary"] == "Done at last."
    large_result, small_result = (json.dumps(result) for result in list_tool_results(mock.calls[3]))
    assert "Left out" in large_result
    assert "small" in small_result
    (message,) = mock.calls[-1].body["messages"]
    assert message["content"][0]["text"] == "Tidy the receipts"
    assert "Got as far as" in message["content"][1]["text"]


FULL_CONTEXT = {
    "usage": {"input_tokens": 10, "cache_read_input_tokens": 141_000, "output_tokens": 10}
}
APPEND_LINE = make_tool_turn("bash", command="echo line >> list.txt")


def test_the_history_is_kept_until_the_notes_are_complete(box, mock, run_agent):
    mock.faults = ["ok", "Output blocked by content filtering policy"]
    mock.notes_turns = [
        {},
        {"text": "I cannot", "stop_reason": "refusal"},
        {"text": "So far I", "stop_reason": "max_tokens"},
        {"text": "So far I", "stop_reason": "model_context_window_exceeded"},
    ]
    mock.turns = [APPEND_LINE | FULL_CONTEXT] * 26
    task = run_agent(budgetCents=500)
    assert box.call("GET", f"/api/tasks/{task['id']}/file", path="list.txt").body == b"line\n" * 26
    notes_requests = [call.body for call in mock.calls if "tool_choice" in call.body]
    tool_call_counts = [len(request["messages"]) // 2 for request in notes_requests]
    assert tool_call_counts == [1, 6, 11, 16, 21, 26]
    assert json.dumps(notes_requests[-1]).count("about to be cleared") == 1
    assert len(mock.calls[-1].body["messages"]) == 1


def test_notes_come_with_the_list_of_tool_calls(mock, run_agent):
    mock.turns = [APPEND_LINE, make_tool_turn("bash", command="false") | FULL_CONTEXT]
    run_agent()
    (message,) = mock.calls[-1].body["messages"]
    assert message["content"][-1]["text"].splitlines()[1:] == [
        'succeeded: bash {"command": "echo line >> list.txt"}',
        'failed: bash {"command": "false"}',
    ]


def test_output_and_encodings_are_preserved_in_the_sandbox(box, mock, directory, run_agent):
    (directory / "menu.txt").write_bytes("café\ncreme\n".encode("cp1252"))
    mock.turns = [
        make_tool_turn("bash", command="echo a; echo b > /dev/stderr; echo c"),
        make_tool_turn("edit", path="menu.txt", old="creme", new="crème"),
        make_tool_turn("edit", path="menu.txt", old="creme", new="crème", encoding="cp1252"),
    ]
    task = run_agent()
    output, rejected_edit, _ = list_tool_results(mock.calls[-1])
    assert output["content"][0]["text"] == "a\nb\nc\n"
    assert rejected_edit["is_error"]
    edited = box.call("GET", f"/api/tasks/{task['id']}/file", path="menu.txt").body
    assert edited == "café\ncrème\n".encode("cp1252")


def test_an_authentication_error_names_the_vault_key(mock, run_agent):
    mock.key = "another"
    assert "Check ANTHROPIC_API_KEY in the vault" in run_agent()["error"]
    assert len(mock.calls) == 1
