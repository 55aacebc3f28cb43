"""The service's start-up time and idle memory."""

from functools import partial

from bench.measuring import Table, format_duration, measure_median, time_call
from bench.samples import SCALES, add_history, create_directory
from tools.scratch.box import ScratchBox


def run_benchmark() -> Table:
    yield "Earlier tasks", "Ready in", "Idle memory", "After a task and a portal page"
    for task_count in (0, *(1000 * scale for scale in SCALES)):
        with ScratchBox(create_directory()) as box:
            box.stop()
            add_history(box, task_count, 10)
            start_seconds, idle_mb = (
                measure_median(5, partial(time_start, box)),
                box.get_memory_mb(),
            )
            box.complete_task("date >today")
            box.call("GET", "/tasks")
            yield (
                f"{task_count:,}",
                format_duration(start_seconds),
                f"{idle_mb:.0f} MB",
                f"{box.get_memory_mb():.0f} MB",
            )


def time_start(box: ScratchBox) -> float:
    box.stop()
    return time_call(box.start)
