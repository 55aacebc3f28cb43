import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from box.linux import memory
from tools.scratch.box import wait_until


def get_rss_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20


@pytest.fixture
async def trim_started(monkeypatch):
    """Run the trim loop, and yield an event that is set when it starts to trim."""
    monkeypatch.setattr(memory, "_IDLE_POLL_SECONDS", 0.01)
    monkeypatch.setattr(memory, "_IDLE_CPU_SECONDS", 0.005)
    trim_started = asyncio.Event()

    async def release_caches():
        trim_started.set()

    trim_task = asyncio.create_task(
        memory.trim_memory_when_idle(memory.DefaultExecutor(), release_caches)
    )
    await asyncio.sleep(0)
    yield trim_started
    trim_task.cancel()


async def wait_in_separate_thread(condition):
    """Poll outside the default executor, since the trim loop waits for that executor's threads."""
    with ThreadPoolExecutor() as executor:
        await asyncio.wrap_future(executor.submit(wait_until, condition, 60))


async def test_free_memory_between_live_blocks_is_released_when_idle(trim_started):
    blocks = [b"x" * size for size in range(60_000, 61_000)]
    del blocks[:-1]
    initial_rss_mb = get_rss_mb()
    await asyncio.to_thread(int)
    await wait_in_separate_thread(lambda: get_rss_mb() < initial_rss_mb - 40)


async def test_idle_threads_exit_and_a_new_executor_takes_jobs(trim_started):
    barrier = threading.Barrier(50)

    def use_cpu():
        barrier.wait()
        sum(range(100_000))
        return threading.current_thread()

    threads = await asyncio.gather(*(asyncio.to_thread(use_cpu) for _ in range(50)))
    await trim_started.wait()
    await wait_in_separate_thread(lambda: not any(thread.is_alive() for thread in threads))
    assert await asyncio.to_thread(threading.current_thread) not in threads
