"""Processing log events at least once, across restarts, with a stored cursor and retries."""

import asyncio
import logging
from abc import ABC, abstractmethod
from typing import ClassVar

from box.errors import BoxError
from box.eventlog.cursors import Cursors
from box.eventlog.lines import LogRecord
from box.eventlog.log import EventLog
from box.util.asyncio import BackgroundTasks, iter_backoff_delays

_PAGE_SIZE = 100
# Bounds how much of the log a start must scan when no event matches.
_CHECKPOINT_INTERVAL = 1000

logger = logging.getLogger(__name__)


class LogConsumer(ABC):
    """The cursor passes an event only after `process_record` has succeeded for it."""

    cursor_name: ClassVar[str]
    """Starts with "_", which the API refuses, so that no client can move the cursor."""
    max_retry_seconds: ClassVar[float]
    is_ordered: ClassVar[bool]
    """If true, an event that is being retried delays all later events."""
    replays_without_cursor: ClassVar[bool]
    """If true, a damaged cursor restarts from the first event, and otherwise from the newest."""

    def __init__(self, log: EventLog, cursors: Cursors) -> None:
        self._log = log
        self._cursors = cursors
        self._last_match_seq = log.head.seq
        self._retrying_seqs: set[int] = set()
        log.add_subscriber(self._note_record)

    @abstractmethod
    def matches_record(self, record: LogRecord) -> bool:
        """Select the events to process. Called on any thread."""

    @abstractmethod
    async def process_record(self, record: LogRecord) -> bool:
        """Return False to have `record` retried."""

    @abstractmethod
    async def has_backlog(self) -> bool:
        """Return False if no existing event can match, so that a start need not scan the log."""

    async def run(self) -> None:
        position, retries = await self._load_position(), BackgroundTasks()
        self._retrying_seqs.clear()
        try:
            while True:
                while self._last_match_seq <= position:
                    if self._log.head.seq >= position + _CHECKPOINT_INTERVAL:
                        await self._save_position(position := self._log.head.seq)
                    else:
                        await self._log.wait_for_event_after(self._log.head.seq)
                page = await self._log.read(position, _PAGE_SIZE, predicate=self.matches_record)
                for record in page.records:
                    if not await self.process_record(record):
                        self._retrying_seqs.add(record["seq"])
                        retry = retries.start(self._retry_record(record))
                        if self.is_ordered:
                            await retry
                    if self.is_ordered:
                        await self._save_position(record["seq"])
                await self._save_position(position := page.last_seq)
        finally:
            retries.cancel()

    def _note_record(self, record: LogRecord) -> None:
        if self.matches_record(record):
            self._last_match_seq = record["seq"]

    async def _retry_record(self, record: LogRecord) -> None:
        for seconds in iter_backoff_delays(self.max_retry_seconds):
            await asyncio.sleep(seconds)
            if await self.process_record(record):
                self._retrying_seqs.remove(record["seq"])
                return

    async def _load_position(self) -> int:
        head_seq = self._log.head.seq
        if not await self.has_backlog():
            return head_seq
        try:
            if (seq := await self._cursors.get(self.cursor_name)) <= head_seq:
                return seq
        except BoxError as error:
            logger.warning("Ignoring the cursor %s: %s", self.cursor_name, error)
        return 0 if self.replays_without_cursor else head_seq

    async def _save_position(self, position: int) -> None:
        seq = min([position, *(seq - 1 for seq in self._retrying_seqs)])
        try:
            await self._cursors.set(self.cursor_name, seq)
        except OSError as error:
            logger.warning("Could not save the cursor %s: %s", self.cursor_name, error)
