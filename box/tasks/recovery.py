"""Recovery after a stop, a crash or a power cut, before the service accepts requests."""

import asyncio
import logging
import os
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path

from box.errors import BoxError
from box.models.records import TaskRecord
from box.models.tasks import ACTIVE_STATES
from box.store.layout import Home
from box.store.trash import move_to_trash
from box.store.trash_collector import TrashCollector
from box.targets.base import TargetSelector
from box.targets.directory.apply.journal import list_open_transactions
from box.targets.directory.locks import DirectoryLockManager
from box.targets.workspace.registry import WorkspaceRegistry
from box.tasks.approvals import Approvals
from box.tasks.execution.costs import CostLedger
from box.tasks.execution.finalizer import SERVICE_STOPPED, RunResult, TaskFinalizer, describe_error
from box.tasks.queue import TaskQueue
from box.tasks.tables import TaskTable

_SWEEP_BATCH_SIZE = 500

logger = logging.getLogger(__name__)


@dataclass
class Recovery:
    home: Home
    tasks: TaskTable
    targets: TargetSelector
    workspaces: WorkspaceRegistry
    locks: DirectoryLockManager
    approvals: Approvals
    ledger: CostLedger
    finalizer: TaskFinalizer
    queue: TaskQueue
    trash: TrashCollector
    _task_ids_to_sweep: set[str] = field(default_factory=set)

    async def recover_state(self) -> None:
        """Make every task, workspace and directory agree with the log."""
        self.trash.schedule_purge(await asyncio.to_thread(lambda: list(self.home.trash.iterdir())))
        for task_id in await asyncio.to_thread(list_open_transactions, self.home.journal):
            try:
                await self.locks.resolve_transaction(task_id)
            except BoxError as error:
                logger.error("Task %s: %s", task_id, error)
        await self.approvals.deny_orphaned()
        active = (await self.tasks.find_records({"state": ACTIVE_STATES}))[::-1]
        # An upload is queued only if a crash truncated its next event, and has no worker to run.
        queued = {
            task.id: task for task in active if task.state == "queued" and task.worker != "upload"
        }
        await self.ledger.recover_costs(task.id for task in active)
        for task in active:
            if task.id not in queued:
                await self.finalizer.finalize_run(task.id, RunResult(SERVICE_STOPPED))
        task_ids = await asyncio.to_thread(os.listdir, self.home.tasks)
        self._task_ids_to_sweep = {*task_ids} - queued.keys()
        for task in queued.values():
            await self._requeue_task(task)

    async def sweep_leftovers(self) -> None:
        """Delete the files that interrupted cleanups left. Runs while the service serves."""
        task_ids, self._task_ids_to_sweep = self._task_ids_to_sweep, set()
        for batch in batched(task_ids, _SWEEP_BATCH_SIZE, strict=False):
            leftovers = await asyncio.to_thread(self._find_leftovers, batch)
            # A layer that was undone since the start may have readers, and is deleted after them.
            for workspace in self.workspaces.all.values():
                for layer in workspace.retired:
                    leftovers.pop(layer, None)
            paths = [path for paths in leftovers.values() for path in paths]
            self.trash.schedule_purge(
                await asyncio.to_thread(move_to_trash, self.home.trash, paths)
            )

    async def _requeue_task(self, task: TaskRecord) -> None:
        paths = self.home.get_task_paths(task.id)
        try:
            # A copy is not synced, so a power cut may have damaged it.
            await self.trash.delete([*paths.scratch, *paths.results])
            await self.targets.get_target(task).prepare_requeue(task)
        except (BoxError, OSError) as error:
            result = RunResult(describe_error(error), discard_files=True)
            await self.finalizer.finalize_run(task.id, result)
        else:
            await self.queue.enqueue_task(task.id)

    def _find_leftovers(self, task_ids: tuple[str, ...]) -> dict[str, list[Path]]:
        leftovers = {}
        for task_id in task_ids:
            task, paths = self.tasks.get(task_id), self.home.get_task_paths(task_id)
            if task is None:
                # A task that ran was once in the log. Its files stay until that log is restored.
                if not (paths.worker_log.exists() or paths.manifest.exists()):
                    leftovers[task_id] = [paths.base, paths.directory]
            elif task.state == "undone" and (os.path.lexists(paths.upper) or paths.base.exists()):
                leftovers[task_id] = [*paths.scratch, *paths.results]
            elif paths.work.exists():
                leftovers[task_id] = paths.scratch
        return leftovers
