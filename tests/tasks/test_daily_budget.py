"""The cap on what all tasks together spend in 24 hours."""

import threading

import pytest

from tests.support.agents import (
    build_model_call,
    resolve_approval,
    use_anthropic_mock,
    wait_for_end,
)
from tests.support.gates import wait_for_approval
from tools.scratch.box import wait_until

# Each call costs 1.5 cents and reserves about 3.
CALL = build_model_call(max_tokens=1000, stream=True)
PURCHASE = """box call shopping_buy '{"item": "paper"}'"""


@pytest.fixture
def mock(dedicated_box):
    with use_anthropic_mock(dedicated_box) as mock:
        mock.usage = {"input_tokens": 0, "output_tokens": 1000}
        yield mock


@pytest.fixture
def device_headers(dedicated_box):
    code = dedicated_box.post("/api/pair/start", {})["code"]
    token = dedicated_box.post("/api/pair", {"code": code, "name": "phone"})["token"]
    return {"Authorization": f"Bearer {token}"}


def get_spent_cents(box):
    return box.get("/api/spending")["spentCents"]


def test_parallel_tasks_reserve_before_sending_and_one_approval_resumes_all(dedicated_box, mock):
    dedicated_box.update_settings(dailyBudgetCents=7)
    mock.gate = threading.Event()
    task_ids = [dedicated_box.submit_task(CALL) for _ in range(6)]
    wait_until(lambda: len(mock.calls) == 2)
    mock.gate.set()
    wait_until(lambda: len(dedicated_box.get("/api/approvals", state="pending")) == 3)
    assert (len(mock.calls), get_spent_cents(dedicated_box)) == (3, 4.5)

    approval = dedicated_box.get("/api/approvals", state="pending")[0]
    assert (approval["kind"], approval["daily"], approval["costCents"]) == ("budget", True, 7)
    assert approval["question"].endswith("Raise the daily budget to $0.14 for 24 hours?")
    resolve_approval(dedicated_box, approval, True)
    assert {wait_for_end(dedicated_box, task_id)["state"] for task_id in task_ids} == {"done"}
    assert sorted(one["by"] for one in dedicated_box.get("/api/approvals")) == [
        "box",
        "box",
        "owner",
    ]
    assert dedicated_box.get("/api/spending") == {
        "spentCents": 9,
        "limitCents": 14,
        "dailyBudgetCents": 7,
    }


def test_a_device_cannot_pass_the_daily_budget(dedicated_box, mock, device_headers):
    dedicated_box.update_settings(dailyBudgetCents=20)
    mock.usage = {"input_tokens": 0, "output_tokens": 128_000}
    call = build_model_call(max_tokens=128_000)
    request = {"worker": "script", "prompt": f"{call}; {call}", "budgetCents": 10_000_000}
    task_id = dedicated_box.call("POST", "/api/tasks", request, device_headers).expect_ok()["id"]
    url = f"/api/approvals/{wait_for_approval(dedicated_box, task_id)['id']}"
    assert dedicated_box.call("POST", url, {"approved": True}, device_headers).status == 403
    raised = {"dailyBudgetCents": 10_000_000}
    assert dedicated_box.call("PATCH", "/api/settings", raised, device_headers).status == 403
    dedicated_box.call("POST", url, {"approved": False}, device_headers).expect_ok()
    task = wait_for_end(dedicated_box, task_id)
    assert "of its $0.20 daily budget, and more was denied" in task["error"]
    assert 18 < task["costCents"] <= 20


def test_only_the_owner_approves_a_purchase_past_the_daily_budget(dedicated_box, device_headers):
    dedicated_box.update_settings(dailyBudgetCents=1000)
    for expected_status in (200, 403):  # Each order costs 699 cents.
        task_id = dedicated_box.submit_task(PURCHASE)
        approval = wait_for_approval(dedicated_box, task_id)
        url = f"/api/approvals/{approval['id']}"
        reply = dedicated_box.call("POST", url, {"approved": True}, device_headers)
        assert reply.status == expected_status
        resolve_approval(dedicated_box, approval, True)
        assert wait_for_end(dedicated_box, task_id)["toolCalls"][0]["state"] == "done"


def test_a_new_setting_resumes_a_task_and_replaces_an_approved_limit(dedicated_box, mock):
    assert dedicated_box.get("/api/spending")["limitCents"] == 2000
    dedicated_box.update_settings(dailyBudgetCents=0)
    task_id = dedicated_box.submit_task(CALL)
    resolve_approval(dedicated_box, wait_for_approval(dedicated_box, task_id), True)
    assert wait_for_end(dedicated_box, task_id)["costCents"] == 1.5
    dedicated_box.update_settings(dailyBudgetCents=1)
    task_id = dedicated_box.submit_task(CALL)
    wait_for_approval(dedicated_box, task_id)
    dedicated_box.update_settings(dailyBudgetCents=10)
    assert wait_for_end(dedicated_box, task_id)["costCents"] == 1.5
    assert dedicated_box.get("/api/spending")["limitCents"] == 10


def test_spending_and_an_approved_limit_survive_undo_and_restarts(dedicated_box, mock):
    dedicated_box.update_settings(dailyBudgetCents=0)
    task_id = dedicated_box.submit_task(CALL)
    resolve_approval(dedicated_box, wait_for_approval(dedicated_box, task_id), True)
    dedicated_box.wait_for_task(task_id)
    dedicated_box.post(f"/api/tasks/{task_id}/undo")
    expected = {"spentCents": 1.5, "limitCents": 100, "dailyBudgetCents": 0}
    for kill in (True, False):  # The first start folds the log, and the second reads the index.
        dedicated_box.restart(kill=kill)
        assert dedicated_box.get("/api/spending") == expected
