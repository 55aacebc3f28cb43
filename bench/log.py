"""Start-up time and read latency with a long event log."""

from functools import partial

from bench.measuring import Table, format_duration, measure_median, time_call
from bench.samples import SCALES, add_history, create_directory
from bench.service import time_start
from box.store.layout import Home
from tools.scratch.box import ScratchBox

_TASK_COUNT = 2000
_EVENTS_PER_TASK = 50


def run_benchmark() -> Table:
    yield "Work", *(f"{_TASK_COUNT * _EVENTS_PER_TASK * scale:,} events" for scale in SCALES)
    columns = [_measure_log(_TASK_COUNT * scale) for scale in SCALES]
    for label in columns[0]:
        yield label, *(column[label] for column in columns)


def _measure_log(task_count: int) -> dict[str, str]:
    with ScratchBox(create_directory()) as box:

        def time_query(**query: object) -> str:
            return format_duration(
                measure_median(9, partial(time_call, partial(box.get, "/api/log", **query)))
            )

        box.stop()
        add_history(box, task_count, _EVENTS_PER_TASK)
        Home(box.home).index.unlink()
        return {
            "Start after `index.db` was deleted": format_duration(time_start(box)),
            "Start": format_duration(measure_median(3, partial(time_start, box))),
            "Memory": f"{box.get_memory_mb():.0f} MB",
            "100 events from the middle": time_query(
                after=task_count * _EVENTS_PER_TASK // 2, limit=100
            ),
            "All events of the oldest task": time_query(task="t000000000"),
            "`box log verify`": format_duration(
                time_call(lambda: box.run_command("log", "verify").check_returncode())
            ),
        }
