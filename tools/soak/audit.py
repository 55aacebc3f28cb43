"""Checks of an idle box against the model."""

import json
from collections.abc import Sequence

from tools.scratch.box import ScratchBox
from tools.soak import files
from tools.soak.assertions import InvariantError, assert_equal
from tools.soak.client import SoakClient
from tools.soak.directories import SharedDirectory
from tools.soak.readers import Reader
from tools.soak.tracker import TERMINAL_STATES, TaskTracker
from tools.soak.user import WORKSPACES

_MAX_IDLE_THREADS = 8


def check_files(
    client: SoakClient, tracker: TaskTracker, directories: Sequence[SharedDirectory]
) -> None:
    for directory in directories:
        directory.check_files("when idle")
    for name in WORKSPACES:
        view = files.read_files(client.box.home / "views" / name)
        assert_equal(view, tracker.compute_view(tracker.stacks[name]), f"The view of {name}")


def check_tasks(client: SoakClient, tracker: TaskTracker) -> None:
    states: dict[str, str] = {}
    before = None
    while page := client.api.tasks(before=before):
        states |= {task.id: task.state for task in page}
        before = page[-1].seq
    assert_equal(
        states, {task: entry.state for task, entry in tracker.accepted.items()}, "The tasks"
    )
    assert_equal(set(states.values()).difference(TERMINAL_STATES), set(), "Non-terminal states")
    assert_equal(list(tracker.planned), [], "Tasks missing from the log")
    assert_equal(client.api.approvals(state="pending"), [], "Pending approvals")


def check_space_is_freed(client: SoakClient, tracker: TaskTracker) -> None:
    home = client.box.home
    orphans = [path.name for path in home.glob("tasks/*") if path.name not in tracker.accepted]
    assert_equal(orphans, [], "Directories of tasks that were never accepted")
    with_files = {path.parent.name for path in home.glob("t*/*/*") if path.name != "worker.log"}
    undone = {task for task, entry in tracker.accepted.items() if entry.state == "undone"}
    assert_equal(with_files & undone, set(), "Undone tasks that still have files")


def check_memory(box: ScratchBox, max_mb: float) -> None:
    if (thread_count := box.read_process_status("Threads")) > _MAX_IDLE_THREADS:
        raise InvariantError(
            f"The idle box has {thread_count} threads; the limit is {_MAX_IDLE_THREADS}"
        )
    if (memory_mb := box.get_memory_mb()) > max_mb:
        raise InvariantError(f"The idle box uses {memory_mb:.0f} MB; the limit is {max_mb:.0f} MB")


def check_log(client: SoakClient, readers: Sequence[Reader]) -> str:
    """Check the readers, the service log and the hash chain. Return `box log verify`'s output."""
    box = client.box
    prev_hashes = [
        json.loads(line)["prev"] for line in (box.home / "log.jsonl").read_bytes().splitlines()
    ]
    for reader in readers:
        assert_equal(
            dict(enumerate(reader.prev_hashes, 1)),
            dict(enumerate(prev_hashes, 1)),
            "The hashes that a reader received",
        )
    service_log = box.service_log.read_text().splitlines()
    assert_equal(
        [line for line in service_log if not line.startswith("INFO")],
        [],
        "Warnings and errors in the service log",
    )
    result = box.run_command("log", "verify")
    assert_equal(result.returncode, 0, f"The exit status after {result.stdout!r}")
    return result.stdout.strip()
