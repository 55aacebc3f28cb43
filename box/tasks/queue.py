"""The queue of accepted tasks, and the limit on how many run at once."""

from collections.abc import Awaitable, Callable

from box.store.settings import SettingsFile
from box.tasks.execution.finalizer import SERVICE_STOPPED, RunResult, TaskFinalizer
from box.tasks.execution.runner import RunHandle, TaskRunner
from box.util.asyncio import BackgroundTasks

type _Execute = Callable[[str, RunHandle], Awaitable[RunResult]]


class TaskQueue:
    def __init__(
        self, settings: SettingsFile, runner: TaskRunner, finalizer: TaskFinalizer
    ) -> None:
        self._settings = settings
        self._runner = runner
        self._finalizer = finalizer
        self._queued_ids: dict[str, None] = {}
        self._running: dict[str, RunHandle] = {}
        self._background = BackgroundTasks()
        self._is_closing = False

    async def enqueue_task(self, task_id: str) -> None:
        """Return once the task is running, or immediately if it has to wait for a slot."""
        self._queued_ids[task_id] = None
        self.start_queued_tasks()
        if handle := self._running.get(task_id):
            await handle.started.wait()

    def start_queued_tasks(self) -> None:
        limit = 0 if self._is_closing else self._settings.value.max_running_tasks
        while self._queued_ids and len(self._running) < limit:
            task_id = next(iter(self._queued_ids))
            del self._queued_ids[task_id]
            self._start_run(task_id, self._runner.run)

    async def finalize_upload(self, task_id: str) -> RunResult | None:
        """Finalize a task whose layer was written without a worker. Return None if it is undone."""

        async def skip_worker(task_id: str, handle: RunHandle) -> RunResult:
            return RunResult()

        handle = self._start_run(task_id, skip_worker)
        await handle.ended.wait()
        return handle.result

    async def cancel_task(self, task_id: str) -> None:
        """Stop the task for an Undo. It may still reach `done` or `failed` first."""
        self._queued_ids.pop(task_id, None)
        if handle := self._running.get(task_id):
            handle.is_cancelled = True
            handle.stop("The task was undone.")
            await handle.ended.wait()

    async def close(self) -> None:
        """Fail the running tasks. Queued tasks stay queued until the next start."""
        self._is_closing = True
        for handle in self._running.values():
            handle.stop(SERVICE_STOPPED)
        await self._background.wait()

    def _start_run(self, task_id: str, execute: _Execute) -> RunHandle:
        handle = self._running[task_id] = RunHandle()
        self._background.start(self._run_and_finalize(task_id, handle, execute))
        return handle

    async def _run_and_finalize(self, task_id: str, handle: RunHandle, execute: _Execute) -> None:
        try:
            try:
                result = await execute(task_id, handle)
            except Exception as error:
                result = RunResult.from_error(error)
            if handle.is_cancelled:
                await self._finalizer.discard_run(task_id)
            else:
                handle.result = await self._finalizer.finalize_run(task_id, result)
        finally:
            del self._running[task_id]
            handle.started.set()
            handle.ended.set()
            self.start_queued_tasks()
