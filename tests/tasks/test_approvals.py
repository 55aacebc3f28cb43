from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.agents import read_output, resolve_approval, wait_for_end
from tests.support.gates import wait_for_approval


@pytest.mark.parametrize("approved", [True, False])
def test_a_script_receives_the_decision(box, workspace, approved):
    task_id = box.submit_task("box ask --cents 250 Send the '<b>mail</b>?'", workspace=workspace)
    approval = wait_for_approval(box, task_id)
    assert (approval["question"], approval["costCents"]) == ("Send the <b>mail</b>?", 250)
    assert box.get(f"/api/tasks/{task_id}")["state"] == "waiting"
    assert resolve_approval(box, approval, approved)["by"] == "owner"
    task = wait_for_end(box, task_id)
    assert task["state"] == ("done" if approved else "failed")
    assert task["budgetCents"] == 100


def test_the_first_decision_wins(box, workspace):
    task_id = box.submit_task("box ask Go", workspace=workspace)
    url = f"/api/approvals/{wait_for_approval(box, task_id)['id']}"
    with ThreadPoolExecutor() as pool:
        replies = [*pool.map(lambda n: box.call("POST", url, {"approved": n % 2 == 0}), range(6))]
    assert sorted(reply.status for reply in replies) == [200] * 3 + [409] * 3
    won = replies[0].status == 200
    assert wait_for_end(box, task_id)["state"] == ("done" if won else "failed")


def test_an_idempotency_key_creates_one_approval_and_matches_no_other(box, workspace):
    script = "box ask --key k Go & box ask --key k Go; wait; box ask --key k Go && echo yes\n"
    task_id = box.submit_task(f"{script}box ask --key k Something else", workspace=workspace)
    resolve_approval(box, wait_for_approval(box, task_id), True)
    assert (
        read_output(box, wait_for_end(box, task_id))
        == "yes\nThe key 'k' was used for another question.\n"
    )
    assert len(box.get("/api/approvals", task=task_id)) == 1


def test_undo_denies_pending_approvals(box, workspace):
    task_id = box.submit_task("box ask Go", workspace=workspace)
    url = f"/api/approvals/{wait_for_approval(box, task_id)['id']}"
    box.post(f"/api/tasks/{task_id}/undo")
    (approval,) = box.get("/api/approvals", task=task_id)
    assert (approval["state"], approval["by"]) == ("denied", "undo")
    assert box.call("POST", url, {"approved": True}).status == 409
