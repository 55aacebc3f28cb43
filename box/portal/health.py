"""Disk and memory usage, and the service's recent log records."""

import logging
import shutil
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

_MAX_RECORDS = 200
_MAX_RECORD_LENGTH = 4000


class ServiceLogRecord(NamedTuple):
    at: float
    level: str
    text: str


class RecentLogHandler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._records: deque[ServiceLogRecord] = deque(maxlen=_MAX_RECORDS)

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record)[:_MAX_RECORD_LENGTH]
        self._records.append(ServiceLogRecord(record.created, record.levelname, text))

    def list_newest_first(self) -> list[ServiceLogRecord]:
        return list(self._records)[::-1]


class SystemStatus(NamedTuple):
    started_at: float
    disk_free: int
    disk_total: int
    memory_free: int
    memory_total: int
    records: list[ServiceLogRecord]


recent_log_handler = RecentLogHandler()
_started_at = time.time()


def read_system_status(home: Path) -> SystemStatus:
    """Blocks."""
    disk = shutil.disk_usage(home)
    fields = (line.split() for line in Path("/proc/meminfo").read_text().splitlines())
    memory = {name: int(kilobytes) << 10 for name, kilobytes, *_ in fields}
    free, total = memory["MemAvailable:"], memory["MemTotal:"]
    return SystemStatus(
        _started_at, disk.free, disk.total, free, total, recent_log_handler.list_newest_first()
    )
