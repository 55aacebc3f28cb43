import os
import threading

import pytest

from tests.support.gates import ASK_COMMAND, release_task, wait_for_approval
from tests.support.trees import get_changes, read_contents, run_shell, snapshot_tree
from tools.scratch.box import wait_until


class WorkspaceDriver:
    def __init__(self, box, name):
        self.box, self.name = box, name
        self.base, self.view = box.home / "workspaces" / name, box.home / "views" / name

    def run_task(self, script):
        return self.box.complete_task(f"set -e; {script}", workspace=self.name)

    def start_paused(self, before, after="true"):
        task = self.box.submit_task(
            f"set -e; {before}; {ASK_COMMAND}; {after}", workspace=self.name
        )
        wait_for_approval(self.box, task)
        return task

    def undo(self, task):
        return self.box.post(f"/api/tasks/{task}/undo")

    def populate_base(self, script):
        self.undo(self.run_task("true"))
        run_shell(script, self.base, user=0)
        return self

    @property
    def view_contents(self):
        return read_contents(self.view)


@pytest.fixture
def driver(box, workspace):
    return WorkspaceDriver(box, workspace)


def test_undoing_a_middle_layer_does_not_modify_the_base(driver):
    driver.populate_base("mkdir d; echo 0 >kept; echo 0 >edited; echo 0 >deleted; echo 0 >d/x")
    base = snapshot_tree(driver.base)
    first = driver.run_task("echo 1 >first")
    middle = driver.run_task("echo 2 >>edited; rm deleted; echo 2 >added; mv d e; echo 2 >>first")
    driver.run_task("cat edited >last")
    assert get_changes(driver.box, middle)["first"] == "modified"
    undone = driver.undo(middle)
    assert driver.view_contents == read_contents(driver.base) | {"first": b"1\n", "last": b"0\n2\n"}
    assert (undone["state"], driver.undo(middle)) == ("undone", undone)
    assert driver.box.get(f"/api/tasks/{middle}/diff")["changes"] == []
    assert os.listdir(driver.box.home / "tasks" / middle) == ["worker.log"]
    layers = driver.box.get(f"/api/workspaces/{driver.name}")["layers"]
    assert [layer["id"] for layer in layers][1:] == [first]
    assert snapshot_tree(driver.base) == base
    with pytest.raises(OSError, match="Read-only"):
        (driver.view / "new").touch()


def test_a_directory_created_by_parallel_tasks_is_merged(driver):
    tasks = [driver.start_paused(f"mkdir reports; echo {name} >reports/{name}") for name in "ab"]
    for task in tasks:
        release_task(driver.box, task)
    assert driver.view_contents == {"reports": "folder", "reports/a": b"a\n", "reports/b": b"b\n"}


@pytest.mark.parametrize("removal", ["rm -r d", "rm -r d; mkdir d"])
def test_removing_a_directory_preserves_a_parallel_tasks_files(driver, removal):
    driver.run_task("mkdir -p d/sub d/other; touch d/old d/sub/old d/other/old")
    remover = driver.start_paused(removal)
    driver.run_task("echo 1 >d/sub/new")
    release_task(driver.box, remover)
    assert driver.view_contents == {"d": "folder", "d/sub": "folder", "d/sub/new": b"1\n"}


def test_a_renamed_directory_outlives_the_task_that_made_it(driver):
    creator = driver.run_task("mkdir -p d/sub; echo 1 >d/sub/x")
    renamer = driver.run_task('python3 -c \'import os; os.rename("d", "e")\'')
    driver.undo(creator)
    assert driver.view_contents == {"e": "folder", "e/sub": "folder", "e/sub/x": b"1\n"}
    assert get_changes(driver.box, renamer) == {"d/sub/x": "deleted", "e/sub/x": "added"}


def test_whiteouts_are_not_listed(driver):
    adder = driver.run_task("mkdir d; touch top d/x")
    driver.run_task("rm top d/x; touch d/y")
    driver.undo(adder)
    assert (os.listdir(driver.view), os.listdir(driver.view / "d")) == (["d"], ["y"])
    driver.run_task('test "$(ls -A d)" = y; rm -r d')


def test_a_touch_does_not_retain_an_undone_change(driver):
    editor = driver.populate_base("echo 0 >file").run_task("echo 1 >file")
    toucher = driver.run_task("touch file")
    driver.undo(editor)
    assert (driver.view_contents, get_changes(driver.box, toucher)) == ({"file": b"0\n"}, {})


def test_later_tasks_own_earlier_layers_files_and_see_their_modes(driver):
    driver.run_task("mkdir -m 700 d; echo 1 >d/secret; chmod 600 d/secret; echo true >run")
    driver.run_task("chmod 6755 run; echo 2 >>d/secret")
    driver.run_task('./run; test "$(stat -c %a run d d/secret | xargs)" = "755 700 600"')
    assert driver.view_contents["d/secret"] == b"1\n2\n"


def test_a_failed_task_is_not_a_layer_but_its_diff_is_readable(driver):
    task = driver.box.run_task("touch half; echo broken; exit 3", workspace=driver.name)
    assert task["error"] == "The worker ended with exit status 3: broken"
    assert (driver.view_contents, get_changes(driver.box, task["id"])) == ({}, {"half": "added"})


def test_an_undone_layer_stays_on_disk_until_its_last_reader_ends(driver):
    writer = driver.run_task("echo 1 >file")
    reader = driver.start_paused("true", "cat file >copy")
    driver.undo(writer)
    layer = driver.box.home / "tasks" / writer / "upper"
    assert (driver.view_contents, layer.exists()) == ({}, True)
    release_task(driver.box, reader)
    assert driver.view_contents == {"copy": b"1\n"}
    wait_until(lambda: not layer.exists())


def test_undo_stops_a_running_worker_and_denies_its_approval(driver):
    task = driver.start_paused("touch half; sleep 1000 &\ntrue")
    assert driver.undo(task)["state"] == "undone"
    [approval] = driver.box.get("/api/approvals", task=task)
    assert (approval["state"], approval["by"]) == ("denied", "undo")
    states = [event.get("state") for event in driver.box.get("/api/log", task=task)]
    assert [state for state in states if state] == ["running", "waiting", "undone"]
    assert os.listdir(driver.box.home / "tasks" / task) == ["worker.log"]


def test_the_view_is_never_empty_while_it_is_swapped(driver):
    driver.run_task("echo 1 >always")
    finished, seen = threading.Event(), set()

    def poll_view():
        while not finished.is_set():
            seen.add((driver.view / "always").exists())

    reader = threading.Thread(target=poll_view)
    reader.start()
    try:
        for _ in range(10):
            driver.undo(driver.run_task("touch other"))
    finally:
        finished.set()
        reader.join()
    assert seen == {True}


def test_the_undo_preview_lists_removed_restored_and_shadowed_paths(driver):
    driver.populate_base("echo 0 >edited; echo 0 >deleted; echo 0 >again; mkdir d")
    task = driver.run_task("echo 1 | tee added edited again shared d/x; rm deleted; mkdir empty")
    later = driver.run_task("echo 2 | tee again shared; rm -r d")
    assert driver.box.get(f"/api/tasks/{task}/undo") == {
        "removed": ["added", "empty/"],
        "restored": ["deleted", "edited"],
        "stays": [{"path": path, "task": later} for path in ("again", "d/x", "shared")],
    }


@pytest.mark.slow
def test_499_layers_work_and_the_next_task_is_rejected(dedicated_box):
    driver = WorkspaceDriver(dedicated_box, "home")
    first, *_ = [driver.run_task(f"echo {number} >{number}") for number in range(497)]
    running = [driver.start_paused("true", f"cat 0 >{name}") for name in ("a", "b")]
    request = {"worker": "script", "prompt": "true"}
    response = dedicated_box.call("POST", "/api/tasks", request)
    assert (response.status, "499" in response.json["error"]) == (409, True)
    assert [release_task(dedicated_box, task)["state"] for task in running] == ["done", "done"]
    dedicated_box.restart(kill=True)
    assert len(driver.view_contents) == 499
    assert dedicated_box.call("POST", "/api/tasks", request).status == 409
    driver.undo(first)
    assert dedicated_box.run_task("ls | wc -l")["summary"] == "498"
