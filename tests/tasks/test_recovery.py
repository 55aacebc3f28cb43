import os
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException

import pytest

from tests.support.disks import fill_filesystem
from tests.support.gates import ASK_COMMAND, release_task, wait_for_approval
from tests.support.leftovers import IDLE, STOPPED, find_processes, list_resources
from tests.support.trees import get_changes, read_contents, run_shell
from tools.scratch.box import wait_until
from tools.scratch.machine import mount_filesystem


@pytest.mark.parametrize("kill", [True, False])
def test_a_stop_fails_running_tasks_and_preserves_the_others(dedicated_box, directory, kill):
    box = dedicated_box
    run_shell("mkdir d; echo 1 >d/x", directory)
    kept, undone = box.complete_task("echo 1 >kept"), box.complete_task("mkdir d; echo 1 >d/x")
    finished = box.get(f"/api/tasks/{kept}")
    script = f"mv d e; (while :; do sleep 1; done; : {directory}) & {ASK_COMMAND}"
    running = [box.submit_task(script), box.submit_task(script, folder=directory)]
    for task in running:
        wait_for_approval(box, task)
    box.post(f"/api/tasks/{undone}/undo")
    box.update_settings(maxRunningTasks=1)
    queued = [box.submit_task("cat kept >copy"), box.submit_task("rm d/x", folder=directory)]
    box.restart(kill=kill)
    for task in running:
        assert "box stopped" in box.get(f"/api/tasks/{task}")["error"]
        assert get_changes(box, task) == {"d/x": "deleted", "e/x": "added"}
    for task in queued:
        box.wait_for_task(task)
    assert get_changes(box, queued[1]) == {"d/x": "deleted"}
    assert box.get(f"/api/tasks/{kept}") == finished
    assert box.get("/api/approvals", state="pending") == []
    assert read_contents(box.home / "views/home") == {"kept": b"1\n", "copy": b"1\n"}
    wait_until(lambda: not (box.home / "tasks" / undone / "upper").exists())
    assert list_resources(box) == IDLE
    box.stop()
    assert list_resources(box) == STOPPED


def test_tasks_die_with_the_box(dedicated_box):
    wait_for_approval(dedicated_box, dedicated_box.submit_task(ASK_COMMAND))
    dedicated_box.kill()
    wait_until(lambda: not find_processes(f"{dedicated_box.home}/tasks"))
    dedicated_box.start()


@pytest.mark.slow
def test_kills_at_random_moments_lose_nothing_that_was_reported(dedicated_box):
    box, dice = dedicated_box, random.Random(1)
    done, undone = set(), set()

    def run_workload(seed):
        with suppress(OSError, HTTPException, RuntimeError):
            for number in range(1000):
                task = box.complete_task(f"echo $USER >$USER; mkdir -p d/{seed}")
                if number % 3:
                    done.add(task)
                else:
                    box.post(f"/api/tasks/{task}/undo")
                    undone.add(task)

    for _ in range(12):
        log = box.home / "log.jsonl"
        moment = log.stat().st_size + dice.randrange(20_000)
        with ThreadPoolExecutor(3) as pool:
            workers = [pool.submit(run_workload, seed) for seed in range(3)]
            wait_until(lambda log=log, moment=moment: log.stat().st_size > moment)
            box.kill()
        for worker in workers:
            worker.result()
        box.start()
        for task in box.get("/api/tasks"):
            box.wait_for_task(task["id"])
        states = {task["id"]: task["state"] for task in box.get("/api/tasks")}
        assert {states[task] for task in done} <= {"done"}
        assert {states[task] for task in undone} <= {"undone"}
        files = {
            name: held
            for name, held in read_contents(box.home / "views/home").items()
            if held != "folder"
        }
        assert files == {task: f"{task}\n".encode() for task in states if states[task] == "done"}
        assert list_resources(box) == IDLE
    assert len(done) > 5
    wait_until(lambda: not any(box.home.glob("tasks/*/work")) and not any(box.home.glob("trash/*")))
    wait_until(lambda: set(os.listdir(box.home / "tasks")) <= states.keys())
    assert box.run_command("log", "verify").returncode == 0


@pytest.fixture(params=[("ext4", 60), ("btrfs", 200)], ids=["ext4", "btrfs"])
def small_box(request, make_box, scratch_directory):
    with (
        mount_filesystem(*request.param, scratch_directory / "disk") as disk,
        make_box(BOX_HOME=disk / "s") as box,
    ):
        yield box


def test_a_task_that_fills_the_disk_fails_alone(small_box):
    box = small_box
    bystander = box.submit_task(f"echo 1 >small; {ASK_COMMAND}")
    wait_for_approval(box, bystander)
    task = box.run_task("cat /dev/zero >big")
    assert (task["state"], "disk is full" in task["error"]) == ("failed", True)
    assert release_task(box, bystander)["state"] == "done"
    box.complete_task("cat small >copy")


@pytest.mark.parametrize("restart", [False, True])
def test_undo_frees_a_disk_that_something_else_filled(small_box, restart):
    box = small_box
    small = [box.complete_task(f"touch {number}") for number in range(30)]
    large = box.complete_task("head -c 15M /dev/urandom >large")
    wait_until(lambda: not any(box.home.glob("trash/*")))
    with fill_filesystem(box.home.parent):
        if restart:
            box.restart(kill=True)
        reply = box.call("POST", "/api/tasks", {"worker": "script", "prompt": "true"})
        assert (reply.status, reply.json["code"]) == (507, "disk_full")
        for task in [*small, large]:
            box.post(f"/api/tasks/{task}/undo")
        box.complete_task("echo room again >new")
    assert read_contents(box.home / "views/home") == {"new": b"room again\n"}
    assert box.run_command("log", "verify").returncode == 0


def truncate_log(box, lines):
    """As a crash in the middle of one write of several events leaves the log."""
    box.kill()
    log = box.home / "log.jsonl"
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[:-lines]) + b'{"seq"')
    (box.home / "log.head").unlink()
    box.start()


def test_a_torn_multi_event_write_leaves_tasks_consistent(dedicated_box, directory):
    box = dedicated_box
    task = box.complete_task("touch new", folder=directory)
    truncate_log(box, 1)
    assert [one["id"] for one in box.get("/api/tasks", review="pending")] == [task]
    upload = box.call("PUT", "/api/workspaces/home/file", b"1", path="file").expect_ok()["id"]
    truncate_log(box, 2)
    assert "box stopped" in box.get(f"/api/tasks/{upload}")["error"]
