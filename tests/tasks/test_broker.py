import json

import pytest

from tests.support.agents import read_output


def test_steps_and_a_summary(box, workspace):
    script = r"""box step Reading 报告; box step "$(printf 'caf\351')"; box summary "One
Two"; echo last"""
    task = box.run_task(script, workspace=workspace)
    assert [step["text"] for step in task["steps"]] == ["Reading 报告", "caf?"]
    assert task["summary"] == "One\nTwo"


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [(None, 3), (["shopping"], 3), (["shopping_search"], 1), ([], 0)],
)
def test_a_task_has_the_tools_that_it_was_given(box, workspace, chosen, expected):
    script = "box tools; box call shopping_orders >/dev/null 2>&1"
    task = box.run_task(script, workspace=workspace, tools=chosen)
    assert len(json.loads(read_output(box, task))) == expected
    assert task["state"] == ("done" if expected == 3 else "failed")


def test_an_unknown_tool_is_refused_at_the_start(box):
    reply = box.call("POST", "/api/tasks", {"worker": "script", "prompt": ":", "tools": ["mail"]})
    assert reply.status == 400
    assert "shopping_buy" in reply.json["error"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("call mail", "no tool 'mail'"),
        ("call shopping_buy '{'", "not JSON"),
        ("call shopping_buy '[]'", "input:"),
        ("call shopping_buy", "item: Field required"),
        ("""call shopping_buy '{"item": "yacht"}'""", "has no 'yacht'"),
        ("""call shopping_buy '{"item": "paper", "quantity": -1}'""", "quantity:"),
        ("ask ''", "question:"),
    ],
)
def test_invalid_input_is_reported_and_has_no_effect(box, workspace, arguments, complaint):
    task = box.run_task(f"box {arguments}", workspace=workspace)
    assert "exit status 2" in task["error"]
    assert complaint in task["error"]
    assert task["toolCalls"] == box.get("/api/approvals", task=task["id"]) == []
