"""Sample directories, and boxes whose state is on the same filesystem."""

import atexit
import os
import random
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from box.eventlog.writer import LogWriter
from box.models.event_types import LogEvent, TaskCreated, TaskStateChanged, TaskStepped
from box.models.records import Run
from box.store.layout import Home
from tools.scratch.box import ScratchBox, wait_until
from tools.scratch.machine import chown_to_owner, isolate_process, mount_data_partition

SCALES = (1, 10)
FILE_COUNT = 20_000
"""The file count of a directory at scale 1."""
CHANGED_FILE_COUNT = 100
"""The number of files that a task changes at scale 1."""

_DIRECTORY_BYTES = 900_000_000
_FILES_PER_DIRECTORY = 100


def create_directory(parent: Path | None = None) -> Path:
    directory = Path(tempfile.mkdtemp(dir=parent or isolate_process()))
    directory.chmod(0o755)
    return directory


def create_sample_directory(filesystem: str, file_count: int, mean_bytes: int) -> Path:
    """Create `file_count` files `N/M.txt` for the owner, with seeded log-normal sizes."""
    directory, rng = create_directory(_mount_disk(filesystem) / "home"), random.Random(file_count)
    text = b"".join(b"%08x a line of a document\n" % rng.getrandbits(32) for _ in range(200_000))
    for index in range(file_count):
        parent = directory / str(index // _FILES_PER_DIRECTORY)
        if index % _FILES_PER_DIRECTORY == 0:
            parent.mkdir()
        size = int(mean_bytes * rng.lognormvariate(-0.5, 1))
        (parent / f"{index % _FILES_PER_DIRECTORY}.txt").write_bytes(text[:size])
    chown_to_owner(directory)
    os.sync()
    return directory


@cache
def get_documents(filesystem: str, scale: int) -> Path:
    """Return a sample directory. It is slow to create, so the sections share it."""
    return create_sample_directory(
        filesystem, FILE_COUNT * scale, _DIRECTORY_BYTES // (FILE_COUNT * scale)
    )


def build_edit_script(file_count: int) -> str:
    """Return a script that appends a line to `file_count` files of a sample directory."""
    patterns = " ".join(f"{number}/*" for number in range(file_count // _FILES_PER_DIRECTORY))
    return f'for file in {patterns}; do echo edited >>"$file"; done'


@contextmanager
def start_box(filesystem: str) -> Iterator[ScratchBox]:
    # A fixed port stays the same across a restore.
    with ScratchBox(create_directory(_mount_disk(filesystem) / "state"), BOX_PORT="7700") as box:
        box.update_settings(agentFolders=[str(_mount_disk(filesystem) / "home")])
        yield box


def wait_for_idle_disk(box: ScratchBox) -> None:
    """Wait for pending deletions and writeback, so that they do not slow the next round."""
    wait_until(lambda: not any((box.home / "trash").iterdir()))
    os.sync()


def add_history(box: ScratchBox, task_count: int, events_per_task: int) -> None:
    """Append finished tasks, with ids from `t000000000`, to the log of a stopped box."""
    writer = LogWriter(Home(box.home), None)
    for batch_start in range(0, task_count, 100):
        writer.write(
            [
                entry
                for n in range(batch_start, batch_start + 100)
                for entry in _build_task_events(n, events_per_task)
            ]
        )
    writer.close()


def _build_task_events(number: int, event_count: int) -> list[LogEvent]:
    task_id = f"t{number:09}"
    title = f"Task {number}"
    return [
        TaskCreated(task=task_id, title=title, prompt="true", worker="script", workspace="home"),
        TaskStateChanged(task=task_id, state="running", run=Run(uid=1)),
        *(TaskStepped(task=task_id, text=f"Step {n}") for n in range(event_count - 4)),
        TaskStateChanged(task=task_id, state="done", changed=1),
        TaskStateChanged(task=task_id, state="undone"),
    ]


@cache
def _mount_disk(filesystem: str) -> Path:
    """Mount a new filesystem with the image's layout until the process exits."""
    stack = ExitStack()
    disk = stack.enter_context(
        mount_data_partition(filesystem, 24_000, isolate_process() / filesystem)
    )
    atexit.register(stack.close)
    return disk
