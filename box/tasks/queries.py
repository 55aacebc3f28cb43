"""Reading a task's results: its diff, its files, and what Undo would change."""

import asyncio
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from box.changes.manifest import Manifest, read_manifest
from box.errors import Conflict, NotFound
from box.linux.fs.tree import FILE_FLAGS
from box.models.changes import Diff, DiffQuery, SideQuery, UndoPreview
from box.models.records import TaskRecord
from box.store.layout import Home
from box.targets.base import TargetSelector
from box.tasks.diff_query import TaskDiff
from box.tasks.tables import TaskTable


class TaskQueries:
    def __init__(self, home: Home, tasks: TaskTable, targets: TargetSelector) -> None:
        self._home = home
        self._tasks = tasks
        self._targets = targets

    async def get_diff(self, task: TaskRecord, query: DiffQuery) -> Diff:
        return await self.map_diff(task, lambda diff: diff.run_query(query))

    async def map_diff[T](self, task: TaskRecord, callback: Callable[[TaskDiff], T]) -> T:
        """Run `callback` on a worker thread."""
        paths, target = self._home.get_task_paths(task.id), self._targets.get_target(task)

        def run_callback(manifest: Manifest) -> T:
            kept_paths, warnings = target.get_kept_paths(task), target.get_warnings(task, manifest)
            return callback(TaskDiff(task, paths, manifest, kept_paths, warnings))

        return await self._map_manifest(task, run_callback)

    async def open_changed_file(self, task: TaskRecord, query: SideQuery) -> BinaryIO:
        """Open one side of a change. A symbolic link's content is the text of its target."""

        def open_file(manifest: Manifest) -> BinaryIO:
            change = next((c for c in manifest.changes if c.path == query.path), None)
            entry = change and (change.before if query.side == "before" else change.after)
            if entry is None:
                raise NotFound("no_such_change", f"The diff has no {query.path!r} {query.side}.")
            paths = self._home.get_task_paths(task.id)
            file = (paths.base if query.side == "before" else paths.upper) / query.path
            if entry.kind == "link":
                return io.BytesIO(os.readlink(bytes(file)))
            return os.fdopen(os.open(file, FILE_FLAGS), "rb")

        return await self._map_manifest(task, open_file)

    async def preview_undo(self, task: TaskRecord, limit: int | None = None) -> UndoPreview:
        if task.state == "done" and task.changed:
            with self._suppress_if_undone(task):
                return await self._targets.get_target(task).preview_undo(task, limit)
        return UndoPreview()

    async def _map_manifest[T](self, task: TaskRecord, callback: Callable[[Manifest], T]) -> T:
        if task.active:
            message = f"The task is {task.state}. Its changes can be read once it has ended."
            raise Conflict("not_finished", message)
        if task.state != "undone":
            with self._suppress_if_undone(task):
                paths = self._home.get_task_paths(task.id)
                return await asyncio.to_thread(lambda: callback(read_manifest(paths)))
        return await asyncio.to_thread(callback, Manifest())

    @contextmanager
    def _suppress_if_undone(self, task: TaskRecord) -> Iterator[None]:
        """A concurrent Undo deletes the files that the block reads."""
        try:
            yield
        except OSError:
            if self._tasks[task.id].state != "undone":
                raise
