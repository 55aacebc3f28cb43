import pytest

from tests.support.gates import ASK_COMMAND, release_task, wait_for_approval
from tests.support.leftovers import IDLE, list_resources
from tests.support.trees import get_changes
from tools.scratch.box import wait_until

SLEEP_LOOP = "while :; do sleep 1; done"


@pytest.mark.parametrize(
    ("setting", "value", "script", "expected_error"),
    [
        ("taskMemoryMb", 32, "head -c 200M /dev/zero | tail", "memory limit of 32 MB"),
        (
            "taskMemoryMb",
            32,
            f"head -c 200M /dev/zero >/dev/shm/x; {SLEEP_LOOP}",
            "memory limit",
        ),
        ("taskProcesses", 20, f"f() {{ f | f & }}; f; {SLEEP_LOOP}", "limit of 20 processes"),
        ("taskOutputMb", 1, "yes", "output limit of 1 MB"),
        ("taskOutputMb", 1, "head -c 1025K /dev/zero", "output limit"),
        ("taskSeconds", 1, SLEEP_LOOP, "time limit of 1 s"),
    ],
)
def test_exceeding_a_limit_fails_the_task_and_preserves_its_changes(
    dedicated_box, setting, value, script, expected_error
):
    dedicated_box.update_settings(**{setting: value})
    task = dedicated_box.run_task(f"touch work; {script}")
    assert task["state"] == "failed"
    assert expected_error in task["error"]
    assert setting in task["error"]
    assert get_changes(dedicated_box, task["id"]) == {"work": "added"}
    assert (dedicated_box.home / "tasks" / task["id"] / "worker.log").stat().st_size <= 1 << 20
    assert list_resources(dedicated_box) == IDLE
    dedicated_box.update_settings(taskSeconds=100)
    dedicated_box.complete_task("true")


@pytest.mark.parametrize(
    "script",
    [
        "head -c 100M /dev/zero >big; true",
        "for n in $(seq 9); do head -c 1M /dev/zero >$n; done",
        "for n in $(seq 9); do truncate -s 1M $n; done",
        "touch $(seq 2000)",
        f"exec 3>a 4>b; rm a b; head -c 3M /dev/zero >&3; head -c 3M /dev/zero >&4; {SLEEP_LOOP}",
        f"head -c 3M /dev/zero | tee /tmp/a >~/b; {SLEEP_LOOP}",
    ],
)
def test_exceeding_the_disk_limit_fails_the_task_and_frees_the_space(dedicated_box, script):
    dedicated_box.update_settings(taskDiskMb=4)
    task = dedicated_box.run_task(script)
    assert "disk limit of 4 MB" in task["error"]
    assert [path.name for path in (dedicated_box.home / "tasks" / task["id"]).iterdir()] == [
        "worker.log"
    ]


def test_waiting_for_an_approval_does_not_count_toward_the_time_limit(dedicated_box):
    dedicated_box.update_settings(taskSeconds=3)
    waiting = dedicated_box.submit_task(ASK_COMMAND)
    wait_for_approval(dedicated_box, waiting)
    assert "time limit" in dedicated_box.run_task(SLEEP_LOOP)["error"]
    assert release_task(dedicated_box, waiting)["state"] == "done"


def test_tasks_beyond_max_running_tasks_are_queued_in_order(dedicated_box, directory):
    def get_states():
        return [task["state"] for task in reversed(dedicated_box.get("/api/tasks"))]

    dedicated_box.update_settings(maxRunningTasks=1)
    first = dedicated_box.submit_task(f"echo 1 >first; {ASK_COMMAND}")
    wait_for_approval(dedicated_box, first)
    undone = dedicated_box.submit_task("touch never", folder=directory)
    second = dedicated_box.submit_task(f"cat first && {ASK_COMMAND}")
    third = dedicated_box.submit_task("true")
    assert get_states() == ["waiting", "queued", "queued", "queued"]
    dedicated_box.post(f"/api/tasks/{undone}/undo")
    release_task(dedicated_box, first)
    wait_for_approval(dedicated_box, second)
    assert get_states() == ["done", "undone", "waiting", "queued"]
    dedicated_box.update_settings(maxRunningTasks=2)
    wait_until(lambda: dedicated_box.get(f"/api/tasks/{third}")["state"] == "done")
    assert not (dedicated_box.home / "tasks" / undone / "base").exists()
