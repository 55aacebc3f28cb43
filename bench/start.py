"""An empty folder task, compared with copying the directory."""

from functools import partial
from pathlib import Path

from bench.measuring import Table, format_comparison, measure_interleaved, measure_median, time_call
from bench.samples import FILE_COUNT, get_documents, start_box, wait_for_idle_disk
from bench.tasks import time_task
from box.linux.processes import run_program
from tools.scratch.box import ScratchBox

# (filesystem, scale, rounds). One copy takes seconds at the larger scale.
_CASES = (("btrfs", 1, 9), ("btrfs", 10, 1), ("ext4", 1, 3))
_TASKS_PER_ROUND = {"btrfs": 5, "ext4": 1}


def run_benchmark() -> Table:
    yield "Folder", "Task", "Recipe", "The task is"
    for filesystem, scale, rounds in _CASES:
        directory = get_documents(filesystem, scale)
        with start_box(filesystem) as box:
            task = partial(
                measure_median,
                _TASKS_PER_ROUND[filesystem],
                partial(time_task, box, "true", directory),
            )
            times = measure_interleaved(rounds, task, partial(_time_copy, box, directory))
        yield f"{FILE_COUNT * scale:,} files on {filesystem}", *format_comparison(*times)


def _time_copy(box: ScratchBox, directory: Path) -> float:
    copy = box.home.parent / "copy"
    wait_for_idle_disk(box)
    elapsed = time_call(_copy_directory, directory, copy)
    run_program("rm", "-rf", copy)
    return elapsed


def _copy_directory(directory: Path, copy: Path) -> None:
    run_program("cp", "-a", "--reflink=auto", directory, copy)
    run_program("chown", "-R", "1234:1234", copy)
    run_program("chmod", "-R", "u+rwX", copy)
    run_program("find", copy, "-printf", "%s %T@\n")
