"""The features, and the populated box on which they are timed."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from bench.measuring import time_call
from bench.samples import (
    CHANGED_FILE_COUNT,
    add_history,
    build_edit_script,
    create_directory,
    get_documents,
    start_box,
)
from bench.tasks import run_task
from tools.scratch.box import ScratchBox, wait_until
from tools.scratch.machine import remove_tree

PASSPHRASE = "five words chosen at random"
QUESTION = "Go on?"
WRITE_SCRIPT = "date >today"
SMALL_FILES_DIRECTORY = "many"
"""The workspace's directory of small files."""
LARGE_FILE = "large.bin"
"""The workspace's large file."""

_ASK_COMMAND = """curl -sf --unix-socket "$BOX_SOCKET" http://box/ask -d '{"question": "%s"}'"""


class Feature(StrEnum):
    """The features, in execution order."""

    TASKS = "Open the task list"
    BASELINE = "Nothing: the interface's floor"
    FOLDER_TASK = "A task on a folder, until done"
    DIFF = "Its diff"
    KEEP = "Keep"
    UNKEEP = "Undo Keep"
    UNDO = "Undo"
    WORKSPACE_TASK = "A workspace task, until done"
    UNDO_LAYER = "Undo of a layer"
    HISTORY = "List the layers"
    FILES = "List a folder"
    UPLOAD = "Upload a file"
    DOWNLOAD = "Download a file"
    ARCHIVE = "Download a folder"
    STREAM = "A task's next question shows, live"
    APPROVE = "Approve"
    LOG = "Read the log"
    SETTINGS = "Read the settings"
    BACKUP = "Backup"
    RESTORE = "Restore, until it answers again"


type FeatureTimer = Callable[[str], float]
"""Takes the newest task's id, exercises a feature, and returns the latency in seconds."""
type FeatureTimers = dict[Feature, FeatureTimer]


@dataclass(frozen=True)
class Fixture:
    box: ScratchBox
    directory: Path
    edit_script: str
    """The script of the task that runs on `directory`."""
    upload: Path
    backup: Path

    def start_waiting_task(self) -> None:
        """Start a task that asks `QUESTION` once its first question is approved."""
        script = "; ".join(_ASK_COMMAND % question for question in ("Ready?", QUESTION))
        self.box.wait_for_task(
            self.box.submit_task(script, title="Asking", workspace="asks"), ["waiting"]
        )

    def time_approval(self, task: str) -> float:
        (approval,) = self.box.get("/api/approvals", task=task, state="pending")
        return time_call(self.box.post, f"/api/approvals/{approval['id']}", {"approved": True})

    def time_question(self, task: str, events: Iterable[Mapping[str, object]]) -> float:
        return self.time_approval(task) + time_call(
            any, (QUESTION in event.values() for event in events)
        )

    def wait_for_restart(self) -> None:
        wait_until((self.box.home / "api.port").exists)


@contextmanager
def create_fixture(scale: int) -> Iterator[Fixture]:
    directory, transfer_directory = get_documents("btrfs", scale), create_directory()
    (transfer_directory / "upload.bin").write_bytes(os.urandom(scale * 10_000_000))
    with start_box("btrfs") as box:
        box.stop()
        add_history(box, 1000 * scale, 10)
        box.start()
        run_task(box, f"head -c {scale * 10_000_000} /dev/urandom >{LARGE_FILE}")
        loop = f"for n in $(seq {500 * scale}); do echo $n >{SMALL_FILES_DIRECTORY}/$n; done"
        run_task(box, f"mkdir {SMALL_FILES_DIRECTORY}; {loop}")
        for number in range(10 * scale - 2):
            run_task(box, f"echo {number} >note-{number}")
        yield Fixture(
            box,
            directory,
            build_edit_script(CHANGED_FILE_COUNT * scale),
            transfer_directory / "upload.bin",
            transfer_directory / "backup",
        )
    remove_tree(transfer_directory)
