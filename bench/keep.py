"""Diff, Keep and Undo Keep, compared across directory sizes and with rsync."""

import os
from functools import partial
from pathlib import Path

from bench.measuring import Table, format_comparison, measure_interleaved, time_call
from bench.samples import (
    CHANGED_FILE_COUNT,
    FILE_COUNT,
    SCALES,
    build_edit_script,
    create_sample_directory,
    start_box,
    wait_for_idle_disk,
)
from bench.tasks import run_task
from box.linux.processes import run_program
from tools.scratch.box import ScratchBox

_ROUNDS = 7
_SMALL_BYTES = 1000


def run_benchmark() -> Table:
    yield "Work", "Compared with", "Time", "The other", "It is"
    for filesystem in ("btrfs", "ext4"):
        with start_box(filesystem) as box:
            small, large = (
                create_sample_directory(filesystem, file_count, _SMALL_BYTES)
                for file_count in (FILE_COUNT // 10, FILE_COUNT)
            )
            routes = [
                run_task(box, build_edit_script(CHANGED_FILE_COUNT), directory)
                for directory in (large, small)
            ]
            timers = {"Diff": _time_diff, "Keep": _time_keep, "Undo Keep": _time_undo_keep}
            for name, timer in timers.items():
                times = measure_interleaved(
                    _ROUNDS, *(partial(timer, box, route) for route in routes)
                )
                label = f"{name} of {CHANGED_FILE_COUNT} files among {FILE_COUNT:,}, {filesystem}"
                yield label, f"Among {FILE_COUNT // 10:,}", *format_comparison(*times)
            for file_count in (CHANGED_FILE_COUNT * scale for scale in SCALES):
                directory, source, target = (
                    create_sample_directory(filesystem, file_count, _SMALL_BYTES) for _ in range(3)
                )
                keep = partial(
                    _time_keep, box, run_task(box, build_edit_script(file_count), directory)
                )
                times = measure_interleaved(_ROUNDS, keep, partial(_time_rsync, source, target))
                yield (
                    f"Keep of {file_count:,} files, {filesystem}",
                    "`rsync`, `sync`",
                    *format_comparison(*times),
                )


def _time_diff(box: ScratchBox, route: str) -> float:
    wait_for_idle_disk(box)
    return time_call(box.get, f"{route}/diff")


def _time_keep(box: ScratchBox, route: str) -> float:
    wait_for_idle_disk(box)
    elapsed = time_call(box.post, f"{route}/keep")
    box.post(f"{route}/unkeep")
    return elapsed


def _time_undo_keep(box: ScratchBox, route: str) -> float:
    box.post(f"{route}/keep")
    wait_for_idle_disk(box)
    return time_call(box.post, f"{route}/unkeep")


def _time_rsync(source: Path, target: Path) -> float:
    for file in source.glob("*/*"):
        with file.open("a") as stream:
            stream.write("edited\n")
    os.sync()
    copy_seconds = time_call(run_program, "rsync", "-a", f"{source}/", target)
    return copy_seconds + time_call(run_program, "sync", "-f", target)
