"""Files that a person puts into a workspace. They arrive as a task's layer, so Undo works."""

import asyncio
import os
from collections.abc import AsyncIterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from box.changes.stack import Node
from box.errors import Conflict, DiskFull, Invalid, TooLarge
from box.linux.fs.tree import iterate_ancestors
from box.models.event_types import TaskCreated, TaskStateChanged
from box.models.records import Run, TaskRecord
from box.sandbox.ids import LAYER_ID
from box.store.layout import Home
from box.store.settings import SettingsFile
from box.targets.workspace.registry import WorkspaceRegistry
from box.targets.workspace.target import WorkspaceTarget
from box.tasks.queue import TaskQueue
from box.tasks.state import TaskStateMachine
from box.tasks.submission import TaskSubmitter
from box.tasks.tables import TaskTable

MAX_FILES = 100_000

Files = AsyncIterable[tuple[str, AsyncIterable[bytes]]]


@dataclass(frozen=True)
class UploadService:
    home: Home
    settings: SettingsFile
    tasks: TaskTable
    state_machine: TaskStateMachine
    workspaces: WorkspaceRegistry
    target: WorkspaceTarget
    submitter: TaskSubmitter
    queue: TaskQueue

    async def upload_files(
        self, name: str, files: Files, title: str | None, who: str
    ) -> TaskRecord:
        """Write `files` into the workspace `name`, as the layer of a new task."""
        async with self.submitter.allocate_task() as task_id, self.target.admit_task(task_id, name):
            workspace = self.workspaces.get(name)
            run = Run(uid=LAYER_ID, layers=await workspace.pin_stack(task_id))
            start = await asyncio.to_thread(Node.from_layers, workspace.get_layer_paths(run.layers))
            paths = await self._receive_files(self.home.get_task_paths(task_id).upper, start, files)
            prompt = f"Upload {paths[0] if len(paths) == 1 else f'{len(paths)} files'}"
            created = TaskCreated(
                task=task_id,
                who=who,
                title=title or prompt,
                prompt=prompt,
                worker="upload",
                workspace=name,
            )
            running = TaskStateChanged(task=task_id, state="running", run=run)
            await self.state_machine.apply_transition(running, before=[created])
        result = await self.queue.finalize_upload(task_id)
        if result and result.is_disk_full:
            raise DiskFull("The disk is too full for the upload.")
        return self.tasks[task_id]

    async def _receive_files(self, upper: Path, start: Node, files: Files) -> list[str]:
        limit_mb = self.settings.value.task_disk_mb
        room, names = limit_mb << 20, []
        async for path, chunks in files:
            names.append(path)
            if len(names) > MAX_FILES:
                raise TooLarge("too_many_files", f"One upload takes up to {MAX_FILES} files.")
            with await asyncio.to_thread(_create_file, upper, start, path) as file:
                async for chunk in chunks:
                    if (room := room - len(chunk)) < 0:
                        message = f"An upload takes up to {limit_mb} MB, the taskDiskMb setting."
                        raise TooLarge("too_large", message)
                    await asyncio.to_thread(_write, file, chunk)
        if not names:
            raise Invalid("no_files", "The upload holds no file.")
        return names


def _create_file(upper: Path, start: Node, path: str) -> BinaryIO:
    if not path:
        raise Invalid("no_name", "Give the file a name, with ?path=")
    old = start.find_node(path)
    ancestor_nodes = (start.find_node(directory) for directory in iterate_ancestors(path))
    if (old and old.is_directory) or any(node and not node.is_directory for node in ancestor_nodes):
        raise Conflict("in_the_way", f"{path!r} is a folder, or lies below a file. Rename it.")
    upper.parent.mkdir(0o711, exist_ok=True)
    try:
        (upper / path).parent.mkdir(parents=True, exist_ok=True)
        file = (upper / path).open("xb")
    except FileExistsError, NotADirectoryError:
        raise Invalid("same_name", f"The upload holds {path!r} twice.") from None
    if old and old.status.st_mode & 0o100 and not os.path.islink(old.backing_path):
        os.fchmod(file.fileno(), 0o755)
    return file


def _write(file: BinaryIO, chunk: bytes) -> None:
    file.write(chunk)
    file.flush()
