"""Backup and restore, compared with unencrypted tar."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from bench.interfaces.command import run_box_command
from bench.interfaces.fixture import PASSPHRASE
from bench.measuring import Table, format_comparison, format_duration, time_call, time_with_probe
from bench.samples import SCALES, create_directory
from box.linux.processes import run_program
from tools.scratch.box import ScratchBox
from tools.scratch.machine import remove_tree

_TAR = ("tar", "--xattrs", "--xattrs-include=*", "--sparse")
_FILL_SCRIPT = (
    "for d in $(seq {}); do mkdir $d; head -c 5000000 /dev/urandom | split -b 25000 - $d/; done"
)


def run_benchmark() -> Table:
    yield "Work", "Time", "`tar`, `sync`", "It is", "Slowest other request", "Memory grew by"
    for scale in SCALES:
        scratch = create_directory()
        file, tar_file = scratch / "backup", scratch / "plain.tar"
        with ScratchBox(scratch / "old") as old, ScratchBox(scratch / "new") as new:
            old.complete_task(_FILL_SCRIPT.format(10 * scale))
            for verb, box, tar in (
                ("backup", old, partial(_run_tar, "-cf", tar_file, "-C", old.home, "tasks")),
                (
                    "restore",
                    new,
                    partial(_run_tar, "-xf", tar_file, "-C", create_directory(scratch)),
                ),
            ):
                size = f"{50 * scale} MB in {2000 * scale:,} files"
                yield f"`box {verb}`, {size}", *_measure_command(box, verb, file, tar)
        remove_tree(scratch)


def _run_tar(action: str, archive: Path, *arguments: str | Path) -> None:
    run_program(*_TAR, action, archive, *arguments)
    run_program("sync", "-f", archive)


def _measure_command(
    box: ScratchBox, verb: str, file: Path, tar: Callable[[], None]
) -> tuple[str, ...]:
    def sample_service() -> tuple[float, float] | None:
        with suppress(OSError):  # a restore restarts it on another port
            return time_call(box.get, "/api/health"), box.get_memory_mb()
        return None

    os.sync()
    baseline = time_call(tar)
    elapsed, samples = time_with_probe(
        partial(run_box_command, box, verb, file, stdin_text=PASSPHRASE), sample_service
    )
    latencies, memory_mb = zip(*filter(None, samples), strict=True)
    return (
        *format_comparison(elapsed, baseline),
        format_duration(max(latencies)),
        f"{max(memory_mb) - memory_mb[0]:.0f} MB",
    )
