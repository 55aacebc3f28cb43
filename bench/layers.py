"""A workspace task, compared with a bare bubblewrap run."""

from functools import partial

from bench.measuring import Table, format_comparison, measure_interleaved
from bench.samples import start_box
from bench.tasks import run_task, time_bubblewrap, time_task

_SCRIPTS = {"Empty": "true", "Writing one file": "echo new >new"}


def run_benchmark() -> Table:
    yield "Task", "Layers under it", "Time", "bubblewrap", "The task is"
    with start_box("btrfs") as box:
        existing_count = 0
        for layer_count in (0, 50, 498):
            for number in range(existing_count, layer_count):
                run_task(box, f"echo {number} >file-{number}")
            existing_count = layer_count
            for name, script in _SCRIPTS.items():
                times = measure_interleaved(21, partial(time_task, box, script), time_bubblewrap)
                yield name, str(layer_count), *format_comparison(*times)
