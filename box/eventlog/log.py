"""The event log's asynchronous interface: append, read and follow."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from box.errors import DiskFull, is_disk_full
from box.eventlog import lines
from box.eventlog.lines import LogRecord
from box.eventlog.writer import LogWriter
from box.models.event_types import LogEvent

type RecordPredicate = Callable[[LogRecord], bool]

_MAX_PAGE_BYTES = 8 << 20
# A slow follower holds one batch in memory.
_FOLLOW_BATCH_SIZE = 100
_ANY_LINE = re.compile(rb"\{")


@dataclass(frozen=True)
class Page:
    records: list[LogRecord]
    last_seq: int
    """Every event up to this sequence number has been examined."""


class EventLog:
    def __init__(self, writer: LogWriter) -> None:
        self._writer = writer
        self._subscribers: list[Callable[[LogRecord], None]] = []
        self._executor = ThreadPoolExecutor(1, "log")
        self._pending: list[tuple[tuple[LogEvent, ...], asyncio.Future[None]]] = []
        self._flush_task: asyncio.Task[None] | None = None
        self._appended = asyncio.Event()
        self._is_stopping = False
        self._size = writer.size
        self.head = writer.head

    def add_subscriber(self, callback: Callable[[LogRecord], None]) -> None:
        """Call `callback` with each new record once it is on disk, before `append` returns."""
        self._subscribers.append(callback)

    async def append(self, *events: LogEvent) -> None:
        """Write `events` atomically and durably. Concurrent calls share one sync."""
        written = asyncio.get_running_loop().create_future()
        self._pending.append((events, written))
        if self._flush_task is None or self._flush_task.done():
            self._flush_task = asyncio.create_task(self._flush())
        await asyncio.shield(written)

    async def read(
        self,
        after: int,
        limit: int,
        *,
        task: str | None = None,
        until: int | None = None,
        predicate: RecordPredicate = lambda record: True,
    ) -> Page:
        """Return matching records with `after` < seq <= `until`. `predicate` runs on a thread."""
        size, last = self._size, self.head.seq if until is None else min(until, self.head.seq)
        pattern = _ANY_LINE if task is None else re.compile(re.escape(ascii(task)[1:-1]).encode())

        def read_page() -> Page:
            fd, records, byte_count = self._writer.fd, [], 0
            start, end = (
                lines.find_offset_after(fd, after, size),
                lines.find_offset_after(fd, last, size),
            )
            for block in lines.iter_blocks(fd, start, end):
                for line in lines.iter_matching_lines(block, pattern):
                    record = lines.parse_record(line)
                    if record and task in (None, record.get("task")) and predicate(record):
                        records.append(record)
                        byte_count += len(line)
                        if len(records) >= limit or byte_count >= _MAX_PAGE_BYTES:
                            return Page(records, record["seq"])
            return Page(records, last)

        return await asyncio.to_thread(read_page)

    async def follow_records(
        self,
        after: int,
        *,
        task: str | None = None,
        predicate: RecordPredicate = lambda record: True,
        idle_timeout: float | None = None,
    ) -> AsyncIterator[list[LogRecord]]:
        """Yield batches of records, and an empty batch after each `idle_timeout` seconds.

        Each follower reads the file independently, so a slow one delays no other.
        """
        while not self._is_stopping:
            if self.head.seq <= after:
                try:
                    async with asyncio.timeout(idle_timeout):
                        await self._appended.wait()
                except TimeoutError:
                    yield []
                continue
            page = await self.read(after, _FOLLOW_BATCH_SIZE, task=task, predicate=predicate)
            after = page.last_seq
            yield page.records

    async def wait_for_event_after(self, seq: int) -> None:
        while self.head.seq <= seq:
            await self._appended.wait()

    def stop_followers(self) -> None:
        self._is_stopping = True
        self._wake_readers()

    async def close(self) -> None:
        if self._flush_task:
            await self._flush_task
        await asyncio.get_running_loop().run_in_executor(self._executor, self._writer.close)
        self._executor.shutdown()

    async def _flush(self) -> None:
        loop = asyncio.get_running_loop()
        while batch := self._pending:
            self._pending = []
            events = [event for events, _ in batch for event in events]
            try:
                records = await loop.run_in_executor(self._executor, self._writer.write, events)
                self._publish_records(records)
            except Exception as error:
                disk_full = DiskFull("The disk is too full to write the log.")
                for _, written in batch:
                    written.set_exception(disk_full if is_disk_full(error) else error)
            else:
                for _, written in batch:
                    written.set_result(None)

    def _publish_records(self, records: list[LogRecord]) -> None:
        self._size, self.head = self._writer.size, self._writer.head
        for record in records:
            for callback in self._subscribers:
                callback(record)
        self._wake_readers()

    def _wake_readers(self) -> None:
        self._appended.set()
        self._appended = asyncio.Event()
