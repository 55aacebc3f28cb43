"""A task's `actions` and `conflicts`."""

from tests.support.gates import ASK_COMMAND, wait_for_approval
from tests.support.trees import run_shell


def get_status(box, task):
    detail = box.get(f"/api/tasks/{task}")
    (listed,) = box.get("/api/tasks", prefix=task)
    assert (listed["actions"], listed["conflicts"]) == (detail["actions"], detail["conflicts"])
    return detail["actions"], detail["conflicts"]


def test_actions_and_conflicts_follow_each_decision(dedicated_box, directory):
    box = dedicated_box
    task = box.complete_task("echo 1 | tee a b", folder=directory)
    url = f"/api/tasks/{task}"
    assert get_status(box, task) == (["keep", "undo"], [])
    run_shell("echo mine >b", directory)
    assert box.call("POST", f"{url}/keep").status == 409
    box.restart()
    assert get_status(box, task) == (["keep", "undo"], ["b"])
    box.post(f"{url}/keep", {"paths": ["a"]})
    assert get_status(box, task) == (["keep", "unkeep", "undo"], [])
    run_shell("rm b", directory)
    box.post(f"{url}/keep")
    run_shell("echo mine >a", directory)
    assert box.call("POST", f"{url}/undo").status == 409
    assert get_status(box, task) == (["unkeep", "undo"], ["a"])
    run_shell("echo 1 >a", directory)
    assert box.post(f"{url}/undo")["actions"] == []
    assert get_status(box, task) == ([], [])


def test_only_a_finished_folder_task_with_changes_can_be_kept(box, directory, workspace):
    waiting = box.submit_task(f"touch a; {ASK_COMMAND}", folder=directory)
    wait_for_approval(box, waiting)
    failed = box.run_task("touch a; false", folder=directory)["id"]
    unchanged, layer = (
        box.complete_task("true", folder=directory),
        box.complete_task("touch a", workspace=workspace),
    )
    for task in (waiting, failed, unchanged, layer):
        assert get_status(box, task) == (["undo"], [])
        box.post(f"/api/tasks/{task}/undo")
