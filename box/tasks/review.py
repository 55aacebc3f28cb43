"""The review decisions: Keep, Undo Keep and Undo."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from box.auth.actor import Actor
from box.models.changes import KeepRequest, PathChange
from box.models.event_types import TaskStateChanged
from box.models.records import TaskRecord
from box.targets.base import TargetSelector
from box.targets.directory.target import DirectoryTarget
from box.tasks.queue import TaskQueue
from box.tasks.state import TaskStateMachine, check_can_keep, check_can_unkeep
from box.tasks.tables import TaskTable
from box.util.asyncio import BackgroundTasks
from box.util.path_locks import PathLocks


class ReviewService:
    def __init__(
        self,
        tasks: TaskTable,
        state_machine: TaskStateMachine,
        targets: TargetSelector,
        directory_target: DirectoryTarget,
        queue: TaskQueue,
    ) -> None:
        self._tasks = tasks
        self._state_machine = state_machine
        self._targets = targets
        self._directory_target = directory_target
        self._queue = queue
        self._task_locks = PathLocks()
        self._background = BackgroundTasks()

    async def keep(self, task_id: str, request: KeepRequest, actor: Actor) -> list[PathChange]:
        async def keep_changes() -> list[PathChange]:
            check_can_keep(task := self._tasks[task_id])
            return await self._directory_target.keep(task, request, actor.name)

        actor.require_owner()
        return await self._run_decision(task_id, keep_changes)

    async def unkeep(self, task_id: str, actor: Actor) -> list[PathChange]:
        async def revert_changes() -> list[PathChange]:
            check_can_unkeep(task := self._tasks[task_id])
            return await self._directory_target.unkeep(task, actor.name)

        actor.require_owner()
        return await self._run_decision(task_id, revert_changes)

    async def undo(self, task_id: str, actor: Actor) -> TaskRecord:
        """Stop the task if it is active, and remove its changes. This is idempotent."""

        async def undo_task() -> None:
            await self._queue.cancel_task(task_id)
            if (task := self._tasks[task_id]).state != "undone":
                transition = TaskStateChanged(task=task_id, state="undone", who=actor.name)
                commit = partial(self._state_machine.apply_transition, transition)
                await self._targets.get_target(task).undo(task, actor.name, commit)

        if self._tasks[task_id].is_folder_task:
            actor.require_owner()
        await self._run_decision(task_id, undo_task)
        return self._tasks[task_id]

    async def close(self) -> None:
        await self._background.wait()

    async def _run_decision[T](self, task_id: str, decision: Callable[[], Awaitable[T]]) -> T:
        """Serialize the decisions on `task_id`, and complete each even if the caller cancels."""

        async def run_locked() -> T:
            async with self._task_locks.acquire([task_id]):
                return await decision()

        return await asyncio.shield(self._background.start(run_locked()))
