"""Timing functions, and the formatting of their results."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

type Table = Iterator[Sequence[str]]
"""The headings, and then each row as soon as it is measured."""


def time_call[**P](function: Callable[P, object], *arguments: P.args, **options: P.kwargs) -> float:
    start_time = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start_time


def measure_interleaved(rounds: int, *timers: Callable[[], float]) -> list[float]:
    """Return each timer's median. The timers alternate, so that load affects them equally."""
    samples = [[timer() for timer in timers] for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*samples, strict=True)]


def measure_median(rounds: int, timer: Callable[[], float]) -> float:
    return measure_interleaved(rounds, timer)[0]


def time_with_probe[T](
    function: Callable[[], object], probe: Callable[[], T]
) -> tuple[float, list[T]]:
    """Time `function`, and also return the results of calling `probe` every 10 ms meanwhile."""
    with ThreadPoolExecutor(1) as pool:
        future, samples = pool.submit(time_call, function), [probe()]
        while wait([future], 0.01).not_done:
            samples.append(probe())
    return future.result(), samples


def format_duration(elapsed: float) -> str:
    if round(elapsed, 3) >= 1:
        return f"{elapsed:.1f} s"
    return f"{elapsed * 1000:.{1 if elapsed < 0.01 else 0}f} ms"


def format_ratio(elapsed: float, baseline: float) -> str:
    return (
        f"{elapsed / baseline:.1f} times as long"
        if elapsed >= baseline
        else f"{baseline / elapsed:.1f} times as fast"
    )


def format_comparison(elapsed: float, baseline: float) -> tuple[str, str, str]:
    return format_duration(elapsed), format_duration(baseline), format_ratio(elapsed, baseline)
