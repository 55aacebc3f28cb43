"""Locks on the owner's directories, with recovery of the transactions that were left open."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path

from box.errors import Conflict
from box.eventlog.log import EventLog
from box.models.event_types import FilesRescued
from box.models.records import TaskRecord
from box.store.layout import Home
from box.targets.directory.apply.applier import ChangeApplier
from box.util.path_locks import PathLocks, paths_overlap


class DirectoryLockManager:
    def __init__(self, home: Home, log: EventLog, get_task: Callable[[str], TaskRecord]) -> None:
        self._home = home
        self._log = log
        self._get_task = get_task
        self._locks = PathLocks()
        self._unresolved_roots: dict[str, dict[str, str]] = {}

    @asynccontextmanager
    async def acquire(self, directories: Collection[str]) -> AsyncIterator[None]:
        """Lock `directories`, and resolve any open transaction that overlaps them."""
        async with self._locks.acquire(directories):
            for task_id, roots in list(self._unresolved_roots.items()):
                pairs = ((Path(a), Path(b)) for a in directories for b in roots.values())
                if task_id in self._unresolved_roots and any(paths_overlap(*p) for p in pairs):
                    await self.resolve_transaction(task_id)
            yield

    def acquire_all(self) -> AbstractAsyncContextManager[None]:
        return self.acquire(["/"])

    async def resolve_transaction(self, task_id: str, applier: ChangeApplier | None = None) -> None:
        """Complete the task's open transaction if the log commits it, or else roll it back."""
        task = self._get_task(task_id)
        roots = task.roots or {}
        self._unresolved_roots.pop(task_id, None)
        try:
            applier = applier or ChangeApplier(self._home, task_id, roots)
            rescued = await asyncio.to_thread(applier.resolve_transaction, task.transaction)
        except OSError as error:
            self._unresolved_roots[task_id] = roots
            raise Conflict(
                "unsettled",
                f"An interrupted Keep or Undo of task {task_id} cannot be completed: {error}. "
                "Nothing is lost. Fix that and try again. If the disk is permanently gone, delete "
                f"{self._home.journal / task_id}.json.",
            ) from error
        if rescued:
            await self._log.append(FilesRescued(task=task_id, files=list(map(str, rescued))))
