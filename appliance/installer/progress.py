"""Displays a step's progress, from a block device's I/O counters."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from appliance.console import Console

# Column indexes in a block device's sysfs `stat` file.
SECTORS_READ, SECTORS_WRITTEN = 2, 6
_POLL_SECONDS = 0.5


def get_sector_count(device: Path) -> int:
    return int(_read_sysfs_attribute(device, "size"))


@contextmanager
def show_progress(
    console: Console, step: str, device: Path, column: int, total_sectors: int
) -> Iterator[None]:
    def read_counter() -> int:
        return int(_read_sysfs_attribute(device, "stat").split()[column])

    def poll_progress() -> None:
        # If the device is removed, the step itself reports the error.
        with suppress(OSError):
            start = read_counter()
            while not finished.wait(_POLL_SECONDS):
                console.write_lines(
                    f"{step}  {min(99, 100 * (read_counter() - start) // total_sectors)}%", end="\r"
                )

    finished, thread = threading.Event(), threading.Thread(target=poll_progress)
    console.write_lines(step, end="\r")
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
    console.write_lines(f"{step}  100%")


def _read_sysfs_attribute(device: Path, attribute: str) -> str:
    return Path("/sys/class/block", device.resolve().name, attribute).read_text()
