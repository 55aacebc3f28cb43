"""The lifecycle of one sandboxed run of a program."""

import asyncio
import os
import socket
import subprocess
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from box.linux.fs.tree import closing_fd
from box.linux.seccomp import compile_sandbox_filter
from box.linux.sockets import enter_network_namespace
from box.linux.syscalls import open_memory_file, open_pidfd
from box.models.settings import Settings
from box.sandbox import command
from box.sandbox.command import Program, TaskUser
from box.sandbox.limits import ResourceMonitor, StopReason
from box.sandbox.output import OutputLogger
from box.sandbox.pool import SandboxPool
from box.store.layout import TaskPaths
from box.util.asyncio import wait_until_readable


@dataclass(frozen=True)
class SandboxResult:
    exit_status: int
    stop_reason: StopReason | None
    last_line: str | None


class Sandbox:
    """Call `start` and then `wait` inside the `prepare_launch` context.

    `wait` returns only when every process of the sandbox has exited.
    """

    def __init__(
        self, pool: SandboxPool, paths: TaskPaths, user: TaskUser, settings: Settings
    ) -> None:
        self._pool = pool
        self._paths = paths
        self._user = user
        self._settings = settings
        self._cleanup = ExitStack()
        self._is_monitored = False
        self._start_future: Future[socket.socket] | None = None

    @asynccontextmanager
    async def prepare_launch(self, program: Program) -> AsyncIterator[None]:
        """Create the network namespace and cgroups while the caller mounts the overlay."""
        self._spawn_future = self._pool.launcher.submit(self._spawn_process, program)
        try:
            yield
        finally:
            if not self._is_monitored:
                # The launcher has one thread, so this runs after `_spawn_process`.
                cleanup_future = self._pool.launcher.submit(lambda: self._cleanup.close())
                await asyncio.wrap_future(cleanup_future)

    def start(self) -> Future[socket.socket]:
        """Unblock the program without waiting for it. Idempotent."""
        self._start_future = self._start_future or self._pool.launcher.submit(self._unblock_process)
        return self._start_future

    async def wait_until_started(self) -> socket.socket:
        """Return the proxy's socket, the only listener in the task's network namespace."""
        return await asyncio.wrap_future(self.start())

    async def wait(
        self, stop: asyncio.Future[StopReason], is_waiting: Callable[[], bool]
    ) -> SandboxResult:
        self._is_monitored = True
        output = OutputLogger(self._paths.worker_log, self._settings.task_output_mb)
        monitor = ResourceMonitor(self._paths, self._cgroup, self._settings)
        copy_task = asyncio.create_task(output.copy_from(self._output_fd))
        monitor_task = asyncio.create_task(monitor.wait_for_exceeded_limit(is_waiting))
        exit_task = asyncio.create_task(_wait_for_exit(self._process.pid))
        pending: set[asyncio.Future[Any]] = {copy_task, monitor_task, exit_task, stop}
        stop_reason: StopReason | None = None
        try:
            while not (stop_reason or exit_task.done()):
                done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
                stop_reason = next(filter(None, (future.result() for future in done)), None)
        finally:
            monitor_task.cancel()
            final_reason = await asyncio.to_thread(self._terminate_processes, monitor)
            await exit_task
            output_reason = await copy_task
        if final_reason and final_reason.discard_files:
            stop_reason = final_reason
        return SandboxResult(
            self._process.returncode, stop_reason or output_reason or final_reason, output.last_line
        )

    def _spawn_process(self, program: Program) -> socket.socket:
        settings, user = self._settings, self._user
        with ExitStack() as child_fds, ExitStack() as on_failure:
            self._cgroup = self._pool.cgroup.create_child(user.name)
            on_failure.callback(self._cgroup.remove)
            self._cgroup.set_limits(settings.task_memory_mb << 20, settings.task_processes)
            self._output_fd, write_fd = os.pipe()
            on_failure.callback(os.close, self._output_fd)
            child_fds.callback(os.close, write_fd)
            # The task must own the pipe to reopen it as /dev/stdout.
            os.fchown(write_fd, user.uid, user.uid)

            contents = {**command.build_account_files(user), **program.files}
            file_fds = {
                name: child_fds.enter_context(open_memory_file(contents[name])) for name in contents
            }
            seccomp_fd = child_fds.enter_context(open_memory_file(compile_sandbox_filter()))
            argv = command.build_limit_command(
                self._cgroup.get_attach_paths(), settings.task_disk_mb << 20
            )
            argv += command.build_bwrap_command(
                self._paths,
                user,
                program,
                file_fds=file_fds,
                seccomp_fd=seccomp_fd,
                hidden_paths=self._pool.hidden_paths,
            )
            with enter_network_namespace():
                proxy_socket = socket.create_server(("127.0.0.1", self._pool.proxy_port))
                on_failure.enter_context(proxy_socket)
                self._process = subprocess.Popen(
                    argv,
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=write_fd,
                    stderr=write_fd,
                    env=command.build_environment(user, program),
                    pass_fds=(*file_fds.values(), seccomp_fd),
                    start_new_session=True,
                )
            on_failure.enter_context(self._process)
            on_failure.callback(self._process.kill)
            self._cleanup = on_failure.pop_all()
        return proxy_socket

    def _unblock_process(self) -> socket.socket:
        proxy_socket = self._spawn_future.result()
        assert self._process.stdin
        self._paths.worker_log.touch(0o600)
        # If the launch script has already exited, `wait` reports its status.
        with self._process.stdin as stdin, suppress(BrokenPipeError):
            stdin.write(b"\n")
        return proxy_socket

    def _terminate_processes(self, monitor: ResourceMonitor) -> StopReason | None:
        self._process.kill()
        self._process.wait()
        try:
            # Read first: killing sets pids.max to 0, which could count as an exceeded limit.
            stop_reason = monitor.check_cgroup()
            self._cgroup.kill_processes()
            return (
                monitor.check_final_disk_usage(failed=self._process.returncode != 0) or stop_reason
            )
        finally:
            self._cgroup.remove()


async def _wait_for_exit(pid: int) -> None:
    with closing_fd(open_pidfd(pid)) as pidfd:
        await wait_until_readable(pidfd)
