"""Appending to the log file, durably. Every method blocks."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress

from nacl.signing import SigningKey

from box.errors import is_disk_full
from box.eventlog import lines
from box.eventlog.head import Head, read_head
from box.eventlog.lines import LogRecord
from box.linux.fs.durability import sync_directory, write_atomically
from box.models.base import get_timestamp, to_json
from box.models.event_types import LogAltered, LogEvent, LogSigned
from box.store import reserve
from box.store.layout import Home

logger = logging.getLogger(__name__)


class LogWriter:
    def __init__(self, home: Home, key: SigningKey | None) -> None:
        self._home = home
        self._key = key
        stored = read_head(home.log_head)
        self.fd = os.open(home.log, os.O_RDWR | os.O_CREAT, 0o600)
        self._head_fd = os.open(home.log_head, os.O_WRONLY | os.O_CREAT, 0o600)
        self.size, self.head = self._find_last_event(stored)
        # A killed service may have left unsynced lines, and recovery will act on them.
        os.fdatasync(self.fd)
        # Log a mismatch first: re-signing the head would hide edits made while stopped.
        if event := self._check_stored_head(stored):
            if isinstance(event, LogAltered):
                logger.error("%s was altered while the box was stopped: %s", home.log, event.reason)
            self.write([event])
        if stored != self.head.sign_with(key):
            self._write_head()
            os.fsync(self._head_fd)
        sync_directory(home.path)

    def write(self, events: Sequence[LogEvent]) -> list[LogRecord]:
        """Assign sequence numbers and hashes to `events`, and append them atomically."""
        head, timestamp = self.head, get_timestamp()
        records, data = [], bytearray()
        for event in events:
            record = {"seq": head.seq + 1, "at": timestamp, **event.to_record(), "prev": head.hash}
            line = to_json(record)
            head = Head(head.seq + 1, lines.hash_line(line))
            records.append(record)
            data += line + b"\n"
        while True:
            try:
                self._append(data)
                break
            except OSError as error:
                if not (is_disk_full(error) and reserve.release_block(self._home.reserve)):
                    raise
        self.size += len(data)
        self.head = head
        with suppress(OSError):  # A stale head is still valid.
            self._write_head()
        return records

    def close(self) -> None:
        os.fsync(self._head_fd)
        os.close(self._head_fd)
        os.close(self.fd)

    def _append(self, data: bytearray) -> None:
        try:
            written = 0
            while written < len(data):
                written += os.pwrite(self.fd, data[written:], self.size + written)
            os.fdatasync(self.fd)
        except OSError:
            os.ftruncate(self.fd, self.size)
            raise

    def _write_head(self) -> None:
        os.pwrite(self._head_fd, self.head.sign_with(self._key).to_bytes(), 0)

    def _find_last_event(self, stored: Head | None) -> tuple[int, Head]:
        """Truncate a torn tail, which was never acknowledged. Return the size and the head."""
        size = os.fstat(self.fd).st_size
        end, head = lines.find_line_start(self.fd, size), Head(0, lines.GENESIS_HASH)
        while end:
            start = lines.find_line_start(self.fd, end - 1)
            line = lines.read_line(self.fd, start, end)
            if event := lines.parse_record(line):
                head = Head(event["seq"], lines.hash_line(line))
                break
            end = start
        if end < size:
            if stored and stored.seq > head.seq:  # Corrupt rather than torn, so keep a copy.
                saved_tail_path = self._home.log.with_name(f"log.cut-after-{head.seq}")
                write_atomically(saved_tail_path, os.pread(self.fd, size - end, end))
            os.ftruncate(self.fd, end)
        return end, head

    def _check_stored_head(self, stored: Head | None) -> LogEvent | None:
        if stored is None:
            reason = "log.head was missing" if self._key and self.head.seq else None
        elif lines.read_event_hash(self.fd, stored.seq, self.size) != stored.hash:
            reason = f"event {stored.seq} was missing or did not match log.head"
        elif self._key and stored.signature is None and self.head.seq:
            return LogSigned()
        elif self._key and stored.signature and not stored.is_signed_by(self._key.verify_key):
            reason = "log.head was not signed by this box"
        else:
            reason = None
        return LogAltered(reason=reason) if reason else None
