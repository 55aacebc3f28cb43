"""Background tasks, retries and file descriptor readiness."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from typing import Any

_MAX_RESTART_DELAY_SECONDS = 60

logger = logging.getLogger(__name__)


class BackgroundTasks:
    """Holds a reference to each asyncio task until it ends."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._tasks)

    def start[T](self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def wait(self) -> None:
        """Wait for every task. A task's exception goes to its awaiter, or to asyncio's log."""
        if self._tasks:
            await asyncio.wait(self._tasks)


def iter_backoff_delays(max_seconds: float) -> Iterator[float]:
    """Yield 1, 2, 4, ... seconds, and then `max_seconds` indefinitely."""
    seconds = 1.0
    while True:
        yield min(seconds, max_seconds)
        seconds = min(seconds * 2, max_seconds)


async def supervise_job(name: str, run_job: Callable[[], Awaitable[None]]) -> None:
    """Run `run_job` until it returns, and restart it with backoff whenever it raises."""
    for seconds in iter_backoff_delays(_MAX_RESTART_DELAY_SECONDS):
        try:
            await run_job()
        except Exception:
            logger.exception("The %s job failed, and restarts in %g s", name, seconds)
            await asyncio.sleep(seconds)
        else:
            return


async def wait_until_readable(fd: int) -> None:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(fd, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(fd)
