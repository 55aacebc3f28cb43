"""Finalizing a run: seal its layer, publish it, and log the task as `done` or `failed`."""

import asyncio
import logging
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from box.changes.manifest import Manifest, get_leaf_changes
from box.errors import BoxError, DiskFull, is_disk_full
from box.linux.mounts import unmount
from box.models.event_types import TaskStateChanged
from box.models.records import TaskRecord
from box.sandbox.limits import DISK_FULL
from box.store.layout import Home
from box.store.trash import move_to_trash
from box.store.trash_collector import TrashCollector
from box.targets.base import TargetSelector
from box.tasks.state import TaskStateMachine
from box.tasks.tables import TaskTable

SERVICE_STOPPED = "The box stopped while the task was running."
_DISK_FULL_RETRY_SECONDS = 0.5

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunResult:
    error: str | None = None
    summary: str | None = None
    discard_files: bool = False
    is_disk_full: bool = False

    @classmethod
    def from_error(cls, error: Exception) -> Self:
        is_full = is_disk_full(error)
        return cls(describe_error(error), discard_files=is_full, is_disk_full=is_full)


def describe_error(error: Exception) -> str:
    """Return the text for a task's `error`, and log the traceback of an unexpected exception."""
    if is_disk_full(error):
        return DISK_FULL.message
    if not isinstance(error, BoxError):
        logger.error("A task failed inside the box", exc_info=error)
        return f"The box could not run the task: {error}"
    return str(error)


@dataclass(frozen=True)
class TaskFinalizer:
    """Call its methods only after every process of the task has exited."""

    home: Home
    tasks: TaskTable
    state_machine: TaskStateMachine
    targets: TargetSelector
    trash: TrashCollector

    async def finalize_run(self, task_id: str, result: RunResult) -> RunResult:
        """Return the result that was logged, which is a failure if finalizing itself failed."""
        task = self.tasks[task_id]
        trashed: list[Path] = []
        try:
            manifest = await asyncio.to_thread(self._close_run, task, result.discard_files, trashed)
            if result.discard_files:
                await self.trash.delete(trashed)
            await self._log_result(task, result, manifest)
        except Exception as error:
            result = replace(RunResult.from_error(error), summary=result.summary)
            await self._delete_files(task, trashed)
            await self._log_failure(task, result)
        self.trash.schedule_purge(trashed)
        await self.targets.get_target(task).release(task)
        return result

    async def discard_run(self, task_id: str) -> None:
        """Delete the files of a task that is being undone. Undo logs the state transition."""
        task = self.tasks[task_id]
        await self._delete_files(task, [])
        await self.targets.get_target(task).release(task)

    def _close_run(self, task: TaskRecord, discard_files: bool, trashed: list[Path]) -> Manifest:
        """Unmount and seal the task's layer. Add what is moved to the trash to `trashed`."""
        paths = self.home.get_task_paths(task.id)

        def discard_paths(*obsolete: Path) -> None:
            trashed.extend(move_to_trash(self.home.trash, obsolete))

        unmount(paths.root)
        discard_paths(*paths.scratch)
        if discard_files or task.run is None:
            discard_paths(*paths.results)
            return Manifest()
        return self.targets.get_target(task).seal_layer(task, task.run, discard_paths)

    async def _delete_files(self, task: TaskRecord, trashed: list[Path]) -> None:
        await asyncio.to_thread(self._close_run, task, True, trashed)
        await self.trash.delete(trashed)

    async def _log_result(self, task: TaskRecord, result: RunResult, manifest: Manifest) -> None:
        transition = TaskStateChanged(
            task=task.id,
            state="failed" if result.error else "done",
            error=result.error,
            summary=result.summary,
            changed=len(get_leaf_changes(manifest.changes)),
        )
        commit = partial(self.state_machine.apply_transition, transition)
        if result.error:
            await commit()
        else:
            await self.targets.get_target(task).publish_result(task, manifest, commit)

    async def _log_failure(self, task: TaskRecord, result: RunResult) -> None:
        while True:
            try:
                return await self._log_result(task, result, Manifest())
            except DiskFull:
                await asyncio.sleep(_DISK_FULL_RETRY_SECONDS)
