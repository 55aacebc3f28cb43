"""The state derived from the log, cached in `index.db` so that a start need not replay it all."""

import asyncio
import logging
import re
import sqlite3
from pathlib import Path
from typing import NamedTuple

from box import __version__
from box.errors import CannotStart
from box.eventlog import lines
from box.eventlog.head import Head
from box.eventlog.index.database import Database
from box.eventlog.lines import LogRecord
from box.eventlog.log import EventLog
from box.eventlog.writer import LogWriter
from box.models.event_types import (
    ApprovalAnswered,
    ApprovalAsked,
    TaskCreated,
    TaskEvent,
    parse_event,
)
from box.models.records import ApprovalRecord, TaskRecord
from box.store.layout import RUNTIME_DIRECTORY, Home
from box.tasks.spending import SpendingWindow
from box.tasks.state import create_approval_record, create_task_record, reduce_approval, reduce_task
from box.tasks.tables import APPROVAL_COLUMNS, TASK_COLUMNS, ApprovalTable, TaskTable

_FLUSH_AFTER_RECORDS = 200
_FLUSH_AFTER_EVENTS = 5000
_INDEXED_TYPES = (
    *("task.created", "task.state", "keep", "keep.rescued", "cost"),
    *("approval.asked", "approval.answered", "settings.changed"),
)
_INDEXED_LINE = re.compile(rf'"type": ?"(?:{"|".join(map(re.escape, _INDEXED_TYPES))})"'.encode())
# A cache with another schema is rebuilt from the log, also after a rollback.
_SCHEMA_VERSION = " ".join(
    [__version__, *TASK_COLUMNS, *APPROVAL_COLUMNS, *TaskRecord.model_fields]
)

logger = logging.getLogger(__name__)


class _Snapshot(NamedTuple):
    head: Head
    tasks: list[TaskRecord]
    approvals: list[ApprovalRecord]
    spending: bytes


class TaskIndex:
    def __init__(self, home: Home, writer: LogWriter, log: EventLog) -> None:
        """Open or rebuild the cache, replay the newer events, and subscribe to `log`. Blocks."""
        self._log = log
        self._flush_task: asyncio.Task[None] | None = None
        try:
            self._open_or_rebuild(home.index, writer)
        except (sqlite3.OperationalError, OSError) as error:
            # The disk is full, or the path exceeds SQLite's limit of 512 bytes.
            logger.warning(
                "Keeping the index in %s, and not %s: %s", RUNTIME_DIRECTORY, home.index, error
            )
            RUNTIME_DIRECTORY.mkdir(0o700, exist_ok=True)
            self._open_or_rebuild(RUNTIME_DIRECTORY / f"index-{home.tag}.db", writer)
        log.add_subscriber(self._handle_record)

    async def flush(self) -> None:
        """Move the recent records from memory to the database."""
        if self.tasks.recent or self.approvals.recent:
            await asyncio.shield(self._start_flush())

    async def close(self) -> None:
        """Call after the log is closed."""
        if self._flush_task:
            await self._flush_task
        await self._flush_snapshot()
        await asyncio.to_thread(self._database.close)

    def _handle_record(self, record: LogRecord) -> None:
        if record["type"] in _INDEXED_TYPES:
            self._apply_record(record)
        if self._is_flush_due(self._log.head):
            self._start_flush()

    def _apply_record(self, record: LogRecord) -> None:
        event = parse_event(record)
        if event:
            self.spending.apply_event(event)
        if isinstance(event, TaskCreated):
            self.tasks.recent[event.task] = create_task_record(event)
        elif isinstance(event, TaskEvent) and (task := self.tasks.get(event.task)):
            if isinstance(event, ApprovalAsked):
                self.approvals.recent[event.approval] = create_approval_record(event, task)
            elif not isinstance(event, ApprovalAnswered):
                self.tasks.recent[task.id] = reduce_task(task, event)
            elif approval := self.approvals.get(event.approval):
                self.approvals.recent[approval.id] = reduce_approval(approval, event)

    def _is_flush_due(self, head: Head) -> bool:
        record_count = len(self.tasks.recent) + len(self.approvals.recent)
        event_count = head.seq - self._flushed_seq
        return record_count >= _FLUSH_AFTER_RECORDS or event_count >= _FLUSH_AFTER_EVENTS

    def _start_flush(self) -> asyncio.Task[None]:
        if self._flush_task is None or self._flush_task.done():
            self._flush_task = asyncio.create_task(self._flush_snapshot())
        return self._flush_task

    async def _flush_snapshot(self) -> None:
        """If the write fails, the records stay in memory."""
        snapshot = self._take_snapshot(self._log.head)
        if await asyncio.to_thread(self._write_snapshot, snapshot):
            self._evict_records(snapshot)

    def _open_or_rebuild(self, path: Path, writer: LogWriter) -> None:
        self._path = path
        try:
            self._open(writer)
        except sqlite3.DatabaseError:
            for suffix in ("", "-wal", "-shm"):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
            self._open(writer)

    def _open(self, writer: LogWriter) -> None:
        self._database = Database(self._path)
        try:
            self._load(writer)
        except BaseException:
            self._database.close()
            raise

    def _load(self, writer: LogWriter) -> None:
        database = self._database
        database.writer.executescript(
            "CREATE TABLE IF NOT EXISTS folded (one INTEGER PRIMARY KEY, version, seq, hash);"
            "CREATE TABLE IF NOT EXISTS spending (one INTEGER PRIMARY KEY, data);"
        )
        self.tasks = TaskTable(database)
        self.approvals = ApprovalTable(database)
        rows = database.lookups.fetch_rows("SELECT version, seq, hash FROM folded")
        version, seq, line_hash = rows[0] if rows else (_SCHEMA_VERSION, 0, lines.GENESIS_HASH)
        expected_hash = lines.read_event_hash(writer.fd, seq, writer.size)
        if (version, line_hash) != (_SCHEMA_VERSION, expected_hash):
            raise sqlite3.DatabaseError("made by another version, or from another log")
        saved_spending = database.lookups.fetch_rows("SELECT data FROM spending")
        self.spending = SpendingWindow(*(data for (data,) in saved_spending))
        self._flushed_seq: int = seq
        self._replay_log(writer)

    def _replay_log(self, writer: LogWriter) -> None:
        start = lines.find_offset_after(writer.fd, self._flushed_seq, writer.size)
        for block in lines.iter_blocks(writer.fd, start, writer.size):
            for line in lines.iter_matching_lines(block, _INDEXED_LINE):
                try:
                    record = lines.parse_record(line) or {}
                    if record["type"] in _INDEXED_TYPES:
                        self._apply_record(record)
                except (KeyError, TypeError, ValueError) as error:
                    message = "The log holds a damaged event. `box log verify` names its line."
                    raise CannotStart("damaged_state", message) from error
                if len(self.tasks.recent) >= 10 * _FLUSH_AFTER_RECORDS:
                    self._flush_blocking(Head(record["seq"], lines.hash_line(line)))
        if self._is_flush_due(writer.head):
            self._flush_blocking(writer.head)

    def _flush_blocking(self, head: Head) -> None:
        snapshot = self._take_snapshot(head)
        if self._write_snapshot(snapshot):
            self._evict_records(snapshot)

    def _take_snapshot(self, head: Head) -> _Snapshot:
        tasks, approvals = [*self.tasks.recent.values()], [*self.approvals.recent.values()]
        return _Snapshot(head, tasks, approvals, self.spending.to_bytes())

    def _write_snapshot(self, snapshot: _Snapshot) -> bool:
        try:
            with self._database.writer as writer:
                self.tasks.write_records(snapshot.tasks)
                self.approvals.write_records(snapshot.approvals)
                writer.execute("INSERT OR REPLACE INTO spending VALUES (1, ?)", [snapshot.spending])
                row = (_SCHEMA_VERSION, snapshot.head.seq, snapshot.head.hash)
                writer.execute("INSERT OR REPLACE INTO folded VALUES (1, ?, ?, ?)", row)
        except sqlite3.Error as error:
            logger.warning("Could not save %s: %s", self._path, error)
            return False
        return True

    def _evict_records(self, snapshot: _Snapshot) -> None:
        self._flushed_seq = snapshot.head.seq
        self.tasks.evict_records(snapshot.tasks)
        self.approvals.evict_records(snapshot.approvals)
