"""Running one task's worker in its sandbox."""

import asyncio
import socket
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from box.linux.sockets import listen_unix
from box.models.event_types import TaskStateChanged
from box.sandbox.command import TaskUser
from box.sandbox.limits import StopReason
from box.sandbox.overlay import mount_task_overlay
from box.sandbox.pool import SandboxPool
from box.sandbox.sandbox import Sandbox, SandboxResult
from box.store.layout import Home
from box.store.settings import SettingsFile
from box.targets.base import TargetSelector
from box.tasks.approvals import Approvals
from box.tasks.execution.broker import serve_broker
from box.tasks.execution.context import RunContextFactory
from box.tasks.execution.finalizer import RunResult
from box.tasks.launch.programs import Programs
from box.tasks.state import TaskStateMachine
from box.tasks.tables import TaskTable


@dataclass
class RunHandle:
    stop_signal: asyncio.Future[StopReason] = field(default_factory=asyncio.Future)
    started: asyncio.Event = field(default_factory=asyncio.Event)
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    is_cancelled: bool = False
    """The run is stopped for an Undo, so its result is discarded."""
    result: RunResult | None = None

    def stop(self, reason: str) -> None:
        """End the run as failed. Its changes stay readable."""
        if not self.stop_signal.done():
            self.stop_signal.set_result(StopReason(reason))


@dataclass(frozen=True)
class TaskRunner:
    home: Home
    settings: SettingsFile
    tasks: TaskTable
    state_machine: TaskStateMachine
    targets: TargetSelector
    sandboxes: SandboxPool
    programs: Programs
    approvals: Approvals
    contexts: RunContextFactory

    async def run(self, task_id: str, handle: RunHandle) -> RunResult:
        """Return once every process of the task has exited."""
        task, paths = self.tasks[task_id], self.home.get_task_paths(task_id)
        async with AsyncExitStack() as stack:
            uid = stack.enter_context(self.sandboxes.ids.lease_uid())
            run, lowers = await self.targets.get_target(task).prepare_lower_layers(task, uid)
            user = TaskUser(task.id, uid, run.groups)
            sandbox = Sandbox(self.sandboxes, paths, user, self.settings.value)
            await stack.enter_async_context(
                sandbox.prepare_launch(self.programs.build_program(task))
            )

            def mount_and_listen() -> socket.socket:
                mount_task_overlay(paths, uid, lowers)
                return listen_unix(paths.broker_socket, uid)

            context = self.contexts.create_context(task, handle.stop)
            stack.push_async_callback(context.close)
            listener = stack.enter_context(await asyncio.to_thread(mount_and_listen))
            if not self.programs.needs_install(task):
                # Until the broker and proxy answer it has no effect, so it need not await the log.
                sandbox.start()
            running = TaskStateChanged(task=task.id, state="running", run=run)
            await self.state_machine.apply_transition(running)
            handle.started.set()
            self.approvals.open(task.id)
            await stack.enter_async_context(serve_broker(listener, context.handlers.actions))
            stack.push_async_callback(
                lambda: self.approvals.close(task.id, "undo" if handle.is_cancelled else "box")
            )
            install = self.programs.install_worker(task, context.handlers.log_step)
            if not await _run_until_stopped(install, handle.stop_signal):
                return RunResult(handle.stop_signal.result().message)
            await stack.enter_async_context(
                context.proxy.serve_listener(await sandbox.wait_until_started())
            )
            is_waiting = partial(self.approvals.is_waiting, task.id)
            outcome = await sandbox.wait(handle.stop_signal, is_waiting)
            return _build_result(outcome, context.handlers.summary)


async def _run_until_stopped(
    coroutine: Coroutine[Any, Any, None], stop_signal: asyncio.Future[StopReason]
) -> bool:
    """Return True if `coroutine` completed. An install can take minutes, and Undo cannot wait."""
    task = asyncio.create_task(coroutine)
    await asyncio.wait((task, stop_signal), return_when=asyncio.FIRST_COMPLETED)
    if task.done():
        task.result()
        return True
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    return False


def _build_result(outcome: SandboxResult, summary: str | None) -> RunResult:
    if outcome.stop_reason:
        return RunResult(
            outcome.stop_reason.message, discard_files=outcome.stop_reason.discard_files
        )
    if outcome.exit_status:
        detail = f": {outcome.last_line}" if outcome.last_line else "."
        return RunResult(f"The worker ended with exit status {outcome.exit_status}{detail}")
    return RunResult(summary=summary or outcome.last_line)
