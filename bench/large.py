"""The service's memory and worst request latency while a large file is changed or moved."""

import os
from functools import partial
from pathlib import Path

from bench.measuring import Table, format_duration, time_call, time_with_probe
from bench.samples import SCALES, create_sample_directory, start_box, wait_for_idle_disk
from bench.tasks import run_task
from tools.scratch.box import ScratchBox
from tools.scratch.machine import chown_to_owner, remove_tree

_MEGABYTES = 100
_SCRIPTS = {"changed": "echo more >>film", "moved": "mv film moved"}


def run_benchmark() -> Table:
    yield "The file", "Whole run", "Slowest other request", "Peak memory grew by"
    for filesystem in ("btrfs", "ext4"):
        for megabytes in (_MEGABYTES * scale for scale in SCALES):
            directory = create_sample_directory(filesystem, 0, 0)
            with (directory / "film").open("wb") as stream:
                stream.writelines([os.urandom(1 << 20)] * megabytes)
            chown_to_owner(directory)
            with start_box(filesystem) as box:
                for label, script in _SCRIPTS.items():
                    yield (
                        f"{megabytes:,} MB, {label}, {filesystem}",
                        *_measure_script(box, directory, script),
                    )
            remove_tree(directory)


def _measure_script(box: ScratchBox, directory: Path, script: str) -> tuple[str, str, str]:
    def run_lifecycle() -> None:
        route = run_task(box, script, directory)
        box.get(f"{route}/diff")
        box.post(f"{route}/keep")
        box.post(f"{route}/undo")

    probe_route = run_task(box, "true")
    wait_for_idle_disk(box)
    initial_peak_mb = box.get_memory_mb("VmHWM")
    elapsed, latencies = time_with_probe(run_lifecycle, partial(time_call, box.get, probe_route))
    return (
        format_duration(elapsed),
        format_duration(max(latencies)),
        f"{box.get_memory_mb('VmHWM') - initial_peak_mb:.0f} MB",
    )
