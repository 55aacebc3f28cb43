import json

import pytest

from tests.support.agents import list_events, read_output, resolve_approval, wait_for_end
from tests.support.gates import wait_for_approval
from tools.scratch.box import wait_until

BUY = """box call --key one shopping_buy '{"item": "paper", "quantity": 2}'"""
REFUND = "Refunded $13.98 for the test order of 2 x Printer paper, 500 sheets."


def run_purchase(box, script=BUY, **fields):
    task_id = box.submit_task(script, **fields)
    resolve_approval(box, wait_for_approval(box, task_id), True)
    return wait_for_end(box, task_id)


def read_orders(box):
    file = box.home / "apps/shopping.json"
    return json.loads(file.read_text())["byCall"] if file.exists() else {}


def list_refunds(box, task):
    return [event["summary"] for event in list_events(box, task["id"], "tool.reversed")]


def undo_and_refund(box, task):
    box.post(f"/api/tasks/{task['id']}/undo")
    wait_until(lambda: list_refunds(box, task))


def test_a_purchase_needs_approval_and_undo_refunds_it(box, workspace):
    before = read_orders(box)
    task_id = box.submit_task(f"{BUY} & {BUY}; wait; {BUY}", workspace=workspace)
    approval = wait_for_approval(box, task_id)
    assert (approval["kind"], approval["costCents"]) == ("tool", 1398)
    assert "Test mode" in approval["question"]
    assert read_orders(box) == before
    resolve_approval(box, approval, True)
    task = wait_for_end(box, task_id)
    (call,) = task["toolCalls"]
    assert (call["state"], call["undo"], task["cannotRecall"]) == ("done", "reverses", [])
    assert len(set(read_output(box, task).splitlines())) == 1
    assert read_orders(box).keys() - before.keys() == {call["id"]}

    undo_and_refund(box, task)
    (call,) = box.get(f"/api/tasks/{task_id}")["toolCalls"]
    assert (call["state"], call["reversal"]) == ("reversed", REFUND)
    assert read_orders(box)[call["id"]]["refunded"]


@pytest.mark.parametrize("who", ["owner", "undo"])
def test_a_denied_purchase_is_never_made(box, workspace, who):
    before, task_id = read_orders(box), box.submit_task(BUY, workspace=workspace)
    approval = wait_for_approval(box, task_id)
    resolve_approval(box, approval, False) if who == "owner" else box.post(
        f"/api/tasks/{task_id}/undo"
    )
    (call,) = wait_for_end(box, task_id)["toolCalls"]
    assert (call["state"], call["summary"], call["undo"]) == (
        "failed",
        f"Denied by {who}.",
        "nothing",
    )
    assert read_orders(box) == before


def test_an_idempotency_key_cannot_be_reused_for_another_call(box, workspace):
    task = run_purchase(box, f"{BUY}; {BUY.replace('2', '9')}", workspace=workspace)
    assert "was used for a different call" in task["error"]
    assert len(task["toolCalls"]) == 1


def test_a_running_task_is_refunded_too(box, workspace):
    task_id = box.submit_task(f"{BUY}; box step Bought; sleep 999", workspace=workspace)
    resolve_approval(box, wait_for_approval(box, task_id), True)
    wait_until(lambda: box.get(f"/api/tasks/{task_id}")["steps"])
    undo_and_refund(box, {"id": task_id})
    assert list_refunds(box, {"id": task_id}) == [REFUND]


def test_a_disabled_app_offers_no_tools_but_still_refunds(dedicated_box):
    box, task = dedicated_box, run_purchase(dedicated_box)
    assert box.post("/api/apps/shopping/disable")["enabled"] is False
    apps_file = box.home / "apps.json"
    assert json.loads(apps_file.read_text()) == {"disabled": ["shopping"]}
    assert apps_file.stat().st_mode & 0o777 == 0o600
    box.restart()
    (app,) = box.get("/api/apps")
    assert (app["enabled"], app["testMode"]) == (False, True)
    assert box.run_task("box tools")["summary"] == "[]"
    undo_and_refund(box, task)
    assert box.post("/api/apps/shopping/enable")["enabled"] is True
    assert box.call("POST", "/api/apps/mail/enable").status == 404


def test_a_refund_happens_once_across_crashes(dedicated_box):
    box, task, later = dedicated_box, run_purchase(dedicated_box), run_purchase(dedicated_box)
    # This directory blocks the shop's temporary file, so the crash precedes the refund.
    obstacle = box.home / "apps/.shopping.json.new"
    obstacle.mkdir()
    box.post(f"/api/tasks/{task['id']}/undo")
    wait_until(lambda: "will retry" in box.service_log.read_text())
    box.kill()
    obstacle.rmdir()
    box.start()
    wait_until(lambda: list_refunds(box, task))
    box.kill()
    (box.home / "cursors/_reversals").unlink(missing_ok=True)
    box.start()
    undo_and_refund(box, later)
    assert list_refunds(box, task) == list_refunds(box, later) == [REFUND]
