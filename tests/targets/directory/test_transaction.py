"""A failure or a kill at every step of a transaction, and of its recovery."""

import asyncio
import itertools
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from box.linux.processes import run_program
from box.linux.syscalls import rename_exchange
from box.store.layout import Home
from box.targets.directory.apply.applier import ChangeApplier
from box.targets.directory.apply.conflicts import PathConflictError
from box.targets.directory.apply.undo_store import UndoStore
from box.tasks.review import ReviewService
from tests.support.faults import kill_self, raise_io_error, run_with_fault
from tests.support.trees import read_contents, run_shell, snapshot_tree
from tools.scratch.box import wait_until
from tools.scratch.machine import get_owner_account, mount_filesystem

pytestmark = pytest.mark.slow

SETUP = (
    "mkdir -p one/old two/d; echo 1 >one/edit; echo 2 >one/old/x; echo 3 >two/move; echo 4 >two/f"
)
TASK = (
    "cd one; echo 5 >edit; rm -r old; ln -s edit old;"
    "cd ../two; rm f; mkdir f; mv move f; chmod 700 d"
)


class TransactionDriver:
    """Drives a task's ChangeApplier as the service does, with a symlink as the commit log."""

    def __init__(self, storage):
        self.directory, expected_directory = (
            storage.create_directory(SETUP, False),
            storage.create_directory(f"{SETUP}; {TASK}", False),
        )
        self.roots = {name: str(self.directory / name) for name in ("one", "two")}
        self.task = storage.box.complete_task(TASK, folders=list(self.roots.values()))
        self.home = Home(storage.box.home)
        self.old, self.new = snapshot_tree(self.directory), read_contents(expected_directory)
        self.log = storage.home / f"{self.task}.log"
        os.symlink("old none", self.log)

    @property
    def logged(self):
        return os.readlink(self.log).split()

    def create_applier(self):
        return ChangeApplier(self.home, self.task, self.roots)

    def apply_changes(self, applier):
        """Run Keep if the logged side is "old", and Undo Keep if it is "new"."""
        if self.logged[0] == "old":
            applier.keep(get_owner_account(), None)
        else:
            applier.revert_changes(get_owner_account())

    def commit(self, applier):
        temporary_path = self.log.with_suffix(f".{applier.token}")
        os.symlink(f"{'new' if self.logged[0] == 'old' else 'old'} {applier.token}", temporary_path)
        temporary_path.replace(self.log)

    def run_transaction(self):
        applier = self.create_applier()
        try:
            self.apply_changes(applier)
            self.commit(applier)
        finally:
            applier.resolve_transaction(self.logged[1])

    def recover_transaction(self):
        assert self.create_applier().resolve_transaction(self.logged[1]) == []

    def switch_to_side(self, side):
        if self.logged[0] != side:
            self.run_transaction()

    def check_consistency(self):
        self.recover_transaction()
        side, undo_store = self.logged[0], UndoStore(self.home.timemachine / self.task)
        if side == "old":
            assert snapshot_tree(self.directory) == self.old
        else:
            assert read_contents(self.directory) == self.new
        assert bool(undo_store.read_record().paths) == (side == "new")
        assert not undo_store.rescued.exists()
        assert not any(self.home.journal.glob(f"{self.task}.*"))
        return side


@pytest.mark.parametrize("start", ["old", "new"])
@pytest.mark.parametrize("fault", [raise_io_error, kill_self])
def test_a_fault_at_any_step_leaves_all_old_or_all_new(volume, fault, start):
    driver, outcomes = TransactionDriver(volume), []
    for number in itertools.count(1):
        driver.switch_to_side(start)
        if not run_with_fault(fault, number, driver.run_transaction):
            break
        outcomes.append(driver.check_consistency())
    assert len(outcomes) > 80
    assert set(outcomes) == {"old", "new"}


@pytest.mark.parametrize("start", ["old", "new"])
@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("fault", [raise_io_error, kill_self])
def test_a_fault_at_any_step_of_recovery_only_postpones_it(volume, fault, committed, start):
    driver = TransactionDriver(volume)

    def crash_before_resolving():
        applier = driver.create_applier()
        driver.apply_changes(applier)
        if committed:
            driver.commit(applier)

    for number in itertools.count(1):
        driver.switch_to_side(start)
        run_with_fault(kill_self, 10**9, crash_before_resolving)
        reached = run_with_fault(fault, number, driver.recover_transaction)
        assert (driver.check_consistency() != start) == committed
        if not reached:
            break
    assert number > 20


def test_writes_between_a_crash_and_recovery_are_rescued(volume):
    driver = TransactionDriver(volume)
    run_with_fault(kill_self, 10**9, lambda: driver.apply_changes(driver.create_applier()))
    run_shell("echo in place >>one/edit; echo beside >two/f/mine", driver.directory)
    rescued = driver.create_applier().resolve_transaction(None)
    assert sorted(file.read_bytes() for file in rescued) == [b"4\n", b"5\nin place\n"]
    assert read_contents(driver.directory / "two") == {
        "d": "folder",
        "move": b"3\n",
        "f": "folder",
        "f/mine": b"beside\n",
    }
    assert read_contents(driver.directory / "one") == {
        "edit": b"1\n",
        "old": "folder",
        "old/x": b"2\n",
    }


def test_a_moved_file_is_rescued_if_its_old_path_was_reused(volume):
    driver = TransactionDriver(volume)
    run_with_fault(kill_self, 10**9, lambda: driver.apply_changes(driver.create_applier()))
    run_shell("echo more >>two/f/move; echo another >two/move", driver.directory)
    assert [file.read_bytes() for file in driver.create_applier().resolve_transaction(None)] == [
        b"3\nmore\n"
    ]
    assert read_contents(driver.directory / "two") == {
        "d": "folder",
        "move": b"another\n",
        "f": b"4\n",
    }


def test_the_task_reports_a_rescued_files_path(volume):
    driver = TransactionDriver(volume)
    run_with_fault(kill_self, 10**9, lambda: driver.apply_changes(driver.create_applier()))
    run_shell("echo mine >one/edit", driver.directory)
    volume.box.restart()
    [rescued] = volume.box.get(f"/api/tasks/{driver.task}")["rescued"]
    assert Path(rescued).read_bytes() == b"mine\n"
    assert rescued in volume.box.run_command("show", driver.task).stdout
    assert rescued.encode() in volume.box.call("GET", f"/tasks/{driver.task}").body


def test_recovery_follows_a_renamed_directory(volume):
    driver = TransactionDriver(volume)
    run_with_fault(kill_self, 10**9, lambda: driver.apply_changes(driver.create_applier()))
    run_shell("mv one renamed; mkdir one", driver.directory)
    driver.recover_transaction()
    run_shell("mv -T renamed one", driver.directory)
    assert driver.check_consistency() == "old"


def test_a_rename_during_a_keep_of_many_directories_is_a_conflict(volume, monkeypatch):
    directory = volume.create_directory(
        "for n in $(seq 400); do mkdir $n; echo old >$n/f; done", False
    )
    task = volume.box.complete_task("for n in *; do echo new >$n/f; done", folder=directory)
    before = snapshot_tree(directory)

    def exchange_then_rename(*names):
        rename_exchange(*names)
        with suppress(FileNotFoundError):
            (directory / "1").rename(directory / "renamed")

    monkeypatch.setattr(
        "box.targets.directory.apply.transaction.rename_exchange", exchange_then_rename
    )
    applier = ChangeApplier(Home(volume.box.home), task, {directory.name: str(directory)})
    with pytest.raises(PathConflictError, match="1/f"):
        applier.keep(get_owner_account(), None)
    applier.resolve_transaction(None)
    (directory / "renamed").rename(directory / "1")
    assert snapshot_tree(directory) == before


@pytest.mark.parametrize("first", ["task", "undo"])
def test_an_unmounted_disk_is_recovered_before_its_next_use(volume, first):
    box, mount_point, other_mount_point = (
        volume.box,
        volume.create_directory(padded=False),
        volume.create_directory(padded=False),
    )
    with mount_filesystem("ext4", 16, mount_point):
        run_shell("rmdir lost+found; echo old >f; chown -R owner: .", mount_point, user=0)
        task = box.complete_task("echo new >f", folder=mount_point)
        applier = ChangeApplier(Home(box.home), task, {mount_point.name: str(mount_point)})
        run_with_fault(kill_self, 10**9, lambda: applier.keep(get_owner_account(), None))
        move_mount(mount_point, other_mount_point)
        box.restart()
        assert box.call("POST", f"/api/tasks/{task}/undo").json["code"] == "unsettled"
        move_mount(other_mount_point, mount_point)
        if first == "task":
            assert box.run_task("echo $(ls -A; cat f)", folder=mount_point)["summary"] == "f old"
        box.post(f"/api/tasks/{task}/undo")
        assert read_contents(mount_point) == {"f": b"old\n"}


def move_mount(source, target):
    """`mount --move` fails if the parent mount is shared."""
    run_program("mount", "--bind", source, target)
    run_program("umount", source)


def test_a_decision_outlives_a_caller_that_is_cancelled():
    async def cancel_midway():
        reviews, proceed, steps = ReviewService(*[None] * 5), asyncio.Event(), []

        async def run_decision():
            steps.append("swapped")
            caller.cancel()
            await proceed.wait()
            steps.append("committed")

        caller = asyncio.create_task(reviews._run_decision("task", run_decision))
        await asyncio.wait([caller])
        proceed.set()
        await reviews.close()
        return steps

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(asyncio.run, cancel_midway()).result() == ["swapped", "committed"]


@pytest.mark.parametrize("action", ["keep", "unkeep", "undo"])
def test_kill_in_the_middle_of_2000_files(volume, action):
    box, directory = (
        volume.box,
        volume.create_directory("for f in $(seq 1000 2999); do echo old >$f; done"),
    )
    url = f"/api/tasks/{box.complete_task('for f in *; do echo new >$f; done', folder=directory)}"
    if action != "keep":
        box.post(f"{url}/keep")
    first = (directory / "1000").stat().st_ino
    with ThreadPoolExecutor(1) as pool:
        request = pool.submit(box.call, "POST", f"{url}/{action}")
        while (directory / "1000").stat().st_ino == first and not request.done():
            pass
        os.kill(box.pid, signal.SIGKILL)
        wait_until(request.done)
    box.restart(kill=True)
    actual = {
        name: content
        for name, content in read_contents(directory).items()
        if ".padding" not in name
    }
    expected = b"new\n" if box.get(url)["review"] == "kept" else b"old\n"
    assert actual == {str(name): expected for name in range(1000, 3000)}
