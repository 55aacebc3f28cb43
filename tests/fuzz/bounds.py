"""The example count and resource limits of the fuzz tests."""

import signal
import tracemalloc
from contextlib import contextmanager

import pytest
from hypothesis import given, settings

# CPU time rather than wall time, so that machine load cannot fail a test.
MAX_CPU_SECONDS = 2
MAX_MEMORY_BYTES = 32 << 20


def fuzz_with(*strategies):
    """Like `given`, with half of the profile's `max_examples` to bound the suite's duration."""
    halved_settings = settings(max_examples=settings.default.max_examples // 2)
    return lambda test: halved_settings(given(*strategies)(test))


@contextmanager
def limit_resources():
    """Fail the test if the block exceeds MAX_CPU_SECONDS or MAX_MEMORY_BYTES."""
    signal.signal(
        signal.SIGVTALRM, lambda *_: pytest.fail(f"CPU time exceeded {MAX_CPU_SECONDS} s")
    )
    signal.setitimer(signal.ITIMER_VIRTUAL, MAX_CPU_SECONDS)
    tracemalloc.start()
    try:
        yield
    finally:
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        assert peak_bytes < MAX_MEMORY_BYTES
