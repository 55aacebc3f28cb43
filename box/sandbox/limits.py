"""Enforces a task's memory, process, disk and time limits."""

import asyncio
import io
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from box.linux.cgroups import Cgroup
from box.linux.processes import run_program
from box.models.settings import Settings
from box.store import reserve
from box.store.layout import TaskPaths

_POLL_INTERVAL_SECONDS = 0.2
# Measuring a large layer is slow, so it may take at most this fraction of wall time.
_MAX_MEASUREMENT_FRACTION = 0.05
# Minimum size charged per entry, so that taskDiskMb also bounds the inode count.
_MIN_ENTRY_BYTES = 4096


@dataclass(frozen=True)
class StopReason:
    """Why a run was stopped: a limit, an Undo or a shutdown."""

    message: str
    discard_files: bool = False


DISK_FULL = StopReason(
    "The disk is full, so the task's changes were discarded.", discard_files=True
)


def format_limit_error(limit: str, setting: str) -> str:
    return f"The task exceeded its {limit}. Raise {setting} in the settings to allow more."


class ResourceMonitor:
    def __init__(self, paths: TaskPaths, cgroup: Cgroup, settings: Settings) -> None:
        self._paths = paths
        self._cgroup = cgroup
        self._settings = settings
        self._used_bytes = 0
        self._next_measurement_time = time.monotonic()
        self._last_free_bytes = 0

    async def wait_for_exceeded_limit(self, is_waiting: Callable[[], bool]) -> StopReason:
        """Poll until a limit is exceeded. Time while `is_waiting()` is true does not count."""
        elapsed_seconds = 0.0
        while elapsed_seconds < self._settings.task_seconds:
            start_time = time.monotonic()
            await asyncio.sleep(_POLL_INTERVAL_SECONDS)
            if stop_reason := await asyncio.to_thread(self._check_running_task):
                return stop_reason
            elapsed_seconds += 0 if is_waiting() else time.monotonic() - start_time
        return StopReason(
            format_limit_error(f"time limit of {self._settings.task_seconds} s", "taskSeconds")
        )

    def check_final_disk_usage(self, *, failed: bool) -> StopReason | None:
        """Check disk usage after exit, since a task can exceed the limit between two polls."""
        has_changes = next(self._paths.upper.iterdir(), None) is not None
        if not (failed or has_changes):
            return None
        return self._check_disk(baseline_bytes=0 if failed else self._used_bytes)

    def _check_running_task(self) -> StopReason | None:
        free_bytes = reserve.get_free_bytes(self._paths.directory)
        may_exceed_limit = (
            self._used_bytes + self._last_free_bytes - free_bytes
            >= self._settings.task_disk_mb << 20
        )
        is_measurement_due = (
            may_exceed_limit
            or free_bytes < reserve.LOW_SPACE_BYTES <= self._last_free_bytes
            or time.monotonic() >= self._next_measurement_time
        )
        if stop_reason := self.check_cgroup():
            return stop_reason
        return self._check_disk(baseline_bytes=self._used_bytes) if is_measurement_due else None

    def check_cgroup(self) -> StopReason | None:
        settings = self._settings
        if self._cgroup.has_oom_kill():
            return StopReason(
                format_limit_error(f"memory limit of {settings.task_memory_mb} MB", "taskMemoryMb")
            )
        if self._cgroup.has_hit_pids_limit():
            return StopReason(
                format_limit_error(f"limit of {settings.task_processes} processes", "taskProcesses")
            )
        return None

    def _check_disk(self, baseline_bytes: int) -> StopReason | None:
        paths, start_time = self._paths, time.monotonic()
        self._used_bytes = _measure_disk_usage(paths.upper, paths.home, paths.tmp)
        self._used_bytes += _measure_deleted_open_files(self._cgroup.list_pids())
        self._last_free_bytes = reserve.get_free_bytes(paths.directory)
        duration = time.monotonic() - start_time
        self._next_measurement_time = start_time + max(1, duration / _MAX_MEASUREMENT_FRACTION)
        if self._used_bytes >= self._settings.task_disk_mb << 20:
            reason = format_limit_error(
                f"disk limit of {self._settings.task_disk_mb} MB", "taskDiskMb"
            )
            return StopReason(f"{reason} Its changes were discarded.", discard_files=True)
        # Low free space is attributed to a task only if its own usage grew by LOW_BYTES.
        is_filling_disk = (
            self._used_bytes - baseline_bytes >= reserve.LOW_SPACE_BYTES > self._last_free_bytes
        )
        return DISK_FULL if is_filling_disk else None


def _measure_disk_usage(*directories: Path) -> int:
    """Return the disk usage. A sparse file counts in full, since sealing and Keep read it all."""
    # Exit status 1 means that an entry was deleted during the traversal.
    listing = run_program(
        "find", "-H", *directories, "-mindepth", "1", "-printf", r"%s %b\n", ok_statuses=(0, 1)
    )
    sizes = (line.split() for line in io.BytesIO(listing))
    return sum(max(int(size), int(blocks) * 512, _MIN_ENTRY_BYTES) for size, blocks in sizes)


def _measure_deleted_open_files(pids: list[int]) -> int:
    sizes = {}
    for pid in pids:
        with suppress(OSError):
            for descriptor in Path(f"/proc/{pid}/fd").iterdir():
                with suppress(OSError):
                    if (status := descriptor.stat()).st_nlink == 0:
                        sizes[status.st_dev, status.st_ino] = status.st_blocks * 512
    return sum(sizes.values())
