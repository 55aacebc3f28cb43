"""Releases idle threads and heap memory after a burst of tasks or a large Keep."""

import asyncio
import gc
import re
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from box.linux.syscalls import libc

# High enough that long copies and Keeps never make short requests wait for a thread.
_MAX_THREADS = 512
_M_ARENA_MAX = -8
_IDLE_POLL_SECONDS = 3
_IDLE_CPU_SECONDS = 0.1


def limit_malloc_arenas() -> None:
    """Limit malloc to the main arena. Call this before any thread starts.

    malloc_trim is effective only on the main arena, and the GIL already serializes most
    allocations.
    """
    libc.mallopt(_M_ARENA_MAX, 1)


class DefaultExecutor(ThreadPoolExecutor):
    """Installs itself as the running loop's default executor, and sets `used` on each submit."""

    def __init__(self) -> None:
        super().__init__(_MAX_THREADS)
        self.used = asyncio.Event()
        asyncio.get_running_loop().set_default_executor(self)

    def submit[T](self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        self.used.set()
        return super().submit(fn, *args, **kwargs)


async def trim_memory_when_idle(
    executor: DefaultExecutor, release_caches: Callable[[], Awaitable[None]]
) -> None:
    """Whenever the service becomes idle after CPU work, reduce its RSS from the peak.

    This calls `release_caches`, replaces `executor` to end its threads, and trims the heap.
    """
    while True:
        start_cpu_time = time.process_time()
        while time.process_time() - start_cpu_time < _IDLE_CPU_SECONDS:
            executor.used.clear()
            await executor.used.wait()
            await _wait_until_idle()
        await release_caches()
        old_executor, executor = executor, DefaultExecutor()
        await asyncio.to_thread(old_executor.shutdown)
        re.purge()
        gc.collect()
        await asyncio.to_thread(libc.malloc_trim, 0)


async def _wait_until_idle() -> None:
    while True:
        start_cpu_time = time.process_time()
        await asyncio.sleep(_IDLE_POLL_SECONDS)
        if time.process_time() - start_cpu_time < _IDLE_CPU_SECONDS:
            return
