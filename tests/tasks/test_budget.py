import base64
import threading
from contextlib import closing

import pytest

from box.eventlog.writer import LogWriter
from box.models.event_types import CostCharged
from box.store.layout import Home
from tests.support.agents import (
    build_model_call,
    list_events,
    read_output,
    resolve_approval,
    use_anthropic_mock,
    wait_for_end,
)
from tests.support.gates import ASK_COMMAND, release_task, wait_for_approval
from tools.provider_mock.billing import Billing
from tools.scratch.box import wait_until

# Each call costs 6 cents.
CALL = build_model_call(max_tokens=4000, stream=True)


def create_pdf_call(page_count, **fields):
    data = base64.b64encode(b"%PDF-1.7 " + b"<< /Type /Page >>" * page_count).decode()
    document = {"type": "document", "source": {"type": "base64", "data": data}}
    return build_model_call(
        max_tokens=4000, messages=[{"role": "user", "content": [document]}], **fields
    )


@pytest.fixture
def mock(box):
    with use_anthropic_mock(box) as mock:
        mock.usage = {"input_tokens": 0, "output_tokens": 4000}
        yield mock


@pytest.mark.parametrize("separator", [";", "&"])
def test_a_task_waits_before_its_budget_and_continues_when_approved(
    box, mock, workspace, separator
):
    mock.usage = {"input_tokens": 3000, "output_tokens": 1000}  # 2.4 cents
    calls = f"{build_model_call(max_tokens=1000, stream=True)} {separator} " * 5
    task_id = box.submit_task(f"{calls} wait", workspace=workspace, budgetCents=5)
    for call_count, budget in ((2, 5), (4, 10)):
        approval = wait_for_approval(box, task_id)
        task = box.get(f"/api/tasks/{task_id}")
        assert (task["state"], task["budgetCents"]) == ("waiting", budget)
        assert len(mock.calls) == call_count
        assert (approval["kind"], approval["daily"], approval["costCents"]) == ("budget", False, 5)
        assert f"spent $0.{budget:02} of its $0.{budget:02}" in approval["question"]
        resolve_approval(box, approval, True)
    task = wait_for_end(box, task_id)
    assert (task["state"], task["costCents"], task["budgetCents"]) == ("done", 12, 15)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("budget", [1, 20])
def test_max_tokens_is_lowered_to_the_budget(box, mock, workspace, budget, stream):
    mock.billing, mock.usage = Billing(), {"output_tokens": 128_000}
    call = build_model_call(max_tokens=128_000, stream=stream)
    task_id = box.submit_task(f"{call}; " * 3, workspace=workspace, budgetCents=budget)
    resolve_approval(box, wait_for_approval(box, task_id), False)
    task = wait_for_end(box, task_id)
    assert 0.9 * budget <= task["costCents"] <= budget + 1
    assert '"stop_reason": "max_tokens"' in read_output(box, task)


def test_a_thinking_budget_is_lowered_with_max_tokens(box, mock, workspace):
    call = build_model_call(
        max_tokens=32_000, thinking={"type": "enabled", "budget_tokens": 31_999}
    )
    assert "Done." in read_output(box, box.run_task(call, workspace=workspace, budgetCents=20))
    assert mock.calls[0].body["thinking"] == {"type": "enabled", "budget_tokens": 4096}


def test_a_call_that_fits_is_neither_counted_nor_changed(box, mock, workspace):
    box.complete_task(CALL, workspace=workspace)
    assert [call.body["max_tokens"] for call in mock.received] == [4000]


def test_a_pdf_is_counted(box, mock, workspace):
    mock.billing = Billing()
    task = box.run_task(create_pdf_call(10), workspace=workspace, budgetCents=50)
    assert (task["state"], task["costCents"], len(mock.token_counts)) == ("done", 15, 1)


@pytest.mark.parametrize(("count_status", "page_count"), [(200, 100), (404, 1), (529, 1)])
def test_a_pdf_that_may_exceed_the_budget_waits_for_an_increase(
    box, mock, workspace, count_status, page_count
):
    mock.billing, mock.count_status = Billing(), count_status
    task_id = box.submit_task(create_pdf_call(page_count), workspace=workspace, budgetCents=50)
    approval = wait_for_approval(box, task_id)
    assert mock.calls == []
    resolve_approval(box, approval, True)
    task = wait_for_end(box, task_id)
    assert 0 < task["costCents"] <= task["budgetCents"]


def test_a_count_that_was_too_low_is_not_trusted_again(box, mock, workspace):
    mock.usage = {"input_tokens": 10, "output_tokens": 1}
    mock.turns = [{"text": "Read.", "usage": {"input_tokens": 3000, "output_tokens": 1}}]
    script = f"{create_pdf_call(1, tools=[{'name': 'a'}])}; {create_pdf_call(100)}"
    wait_for_approval(box, box.submit_task(script, workspace=workspace, budgetCents=50))
    assert (len(mock.calls), len(mock.token_counts)) == (1, 1)


def test_the_estimate_for_a_broken_stream_stays_within_the_budget(box, mock, workspace):
    mock.faults, mock.turns = ["cut"], [{"text": "abc" * 5000, "usage": {"output_tokens": 1000}}]
    image = {"type": "image", "source": {"type": "base64", "data": "A" * 100_000}}
    messages = [{"role": "user", "content": [image]}]
    call = build_model_call(max_tokens=1000, stream=True, tools=[{"name": "a"}], messages=messages)
    assert 1.5 < box.run_task(call, workspace=workspace, budgetCents=6)["costCents"] <= 6


def test_a_call_whose_cost_cannot_be_recorded_is_not_sent(box, mock, workspace):
    task_id = box.submit_task(f"{ASK_COMMAND}; {CALL}; sleep 999", workspace=workspace)
    wait_for_approval(box, task_id)
    (box.home / "tasks" / task_id / "calls-out").touch()
    task = release_task(box, task_id)
    assert (task["state"], task["costCents"], mock.calls) == ("failed", 0, [])
    assert "its cost could not be recorded" in task["error"]


def test_calls_run_concurrently_while_the_budget_covers_them(box, mock, workspace):
    mock.gate = threading.Event()
    task_id = box.submit_task(f"{CALL} & " * 4 + "wait", workspace=workspace, budgetCents=100)
    wait_until(lambda: len(mock.calls) == 4)
    mock.gate.set()
    assert wait_for_end(box, task_id)["costCents"] == 24


def test_a_denial_ends_the_task_with_its_work_readable(box, mock, directory):
    task_id = box.submit_task(
        f"echo a > a; {CALL}; {CALL}; sleep 999", folder=directory, budgetCents=8
    )
    resolve_approval(box, wait_for_approval(box, task_id), False)
    task = wait_for_end(box, task_id)
    assert task["state"] == "failed"
    assert task["error"] == "The task has spent $0.06 of its $0.08 budget, and more was denied."
    assert box.get(f"/api/tasks/{task_id}/diff")["changes"] == [{"path": "a", "change": "added"}]
    assert len(mock.calls) == 1


def test_a_zero_budget_requires_approval_and_undo_denies_it(box, mock, workspace):
    task_id = box.submit_task(CALL, workspace=workspace, budgetCents=0)
    assert wait_for_approval(box, task_id)["costCents"] == 100
    assert box.post(f"/api/tasks/{task_id}/undo")["state"] == "undone"
    (approval,) = box.get("/api/approvals", task=task_id)
    assert (approval["state"], approval["by"], mock.calls) == ("denied", "undo", [])


def test_a_call_cancelled_during_an_approval_is_never_sent(box, mock, workspace):
    budget = 'curl -s --unix-socket "$BOX_SOCKET" -X POST http://box/budget'
    script = f"{CALL} & box ask Ready; kill $!; wait; box step Gone; {budget}"
    task_id = box.submit_task(script, workspace=workspace, budgetCents=0)
    wait_until(lambda: len(box.get("/api/approvals", task=task_id)) == 2)
    by_kind = {one["kind"]: one for one in box.get("/api/approvals", task=task_id)}
    resolve_approval(box, by_kind["question"], True)
    assert wait_until(lambda: box.get(f"/api/tasks/{task_id}")["steps"])
    assert box.get(f"/api/tasks/{task_id}")["state"] == "waiting"
    resolve_approval(box, by_kind["budget"], True)
    assert (wait_for_end(box, task_id)["summary"], mock.calls) == ('{"timesAsked":1}', [])


def test_cost_and_a_raised_budget_survive_a_crash(dedicated_box):
    with use_anthropic_mock(dedicated_box):
        task_id = dedicated_box.submit_task(build_model_call(), budgetCents=0)
        resolve_approval(dedicated_box, wait_for_approval(dedicated_box, task_id), True)
        dedicated_box.wait_for_task(task_id)
    dedicated_box.restart(kill=True)
    task = dedicated_box.get(f"/api/tasks/{task_id}")
    assert (task["costCents"], task["budgetCents"]) == (0.45, 100)


def test_a_call_in_flight_at_a_crash_is_counted_once(dedicated_box):
    with use_anthropic_mock(dedicated_box) as mock:
        mock.gate = threading.Event()
        task_id = dedicated_box.submit_task(f"{CALL} & {CALL}")
        out = dedicated_box.home / "tasks" / task_id / "calls-out"
        wait_until(lambda: len(mock.calls) == 2)
        dedicated_box.kill()
        mock.gate.set()
    # As a crash between logging a call and removing its note leaves them.
    with closing(LogWriter(Home(dedicated_box.home), None)) as log:
        log.write([CostCharged.model_validate_json(next(out.iterdir()).read_bytes())])
    (out / "mtorn").touch()
    dedicated_box.start()
    first, second = list_events(dedicated_box, task_id, "cost")
    assert first["call"] != second["call"]
    assert second["estimated"]
    assert second["tokens"]["input"] > 0
    assert second["tokens"]["output"] == 4000
    total = dedicated_box.get(f"/api/tasks/{task_id}")["costCents"]
    assert total == pytest.approx(first["costCents"] + second["costCents"])
    assert dedicated_box.get("/api/spending")["spentCents"] == total
