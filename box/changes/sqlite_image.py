"""Reading the committed content of a SQLite database from its files, without opening it.

The layouts are those of SQLite's "Database File Format" page. Checksums are not verified: a torn
record can only make two equal databases compare as different.
"""

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

_WAL_HEADER = struct.Struct(">I4xI4x8s8x")  # magic, page size, salt
_WAL_FRAME = struct.Struct(">II8s8x")  # page number, page count if it commits, salt
_WAL_MAGICS = (0x377F0682, 0x377F0683)
# magic, record count, page count before the transaction, sector size, page size
_JOURNAL_HEADER = struct.Struct(">8sI4xIII")
_JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
_PAGE_SIZES = frozenset(1 << exponent for exponent in range(9, 17))
_CHUNK_BYTES = 1 << 16


@dataclass
class DatabaseImage:
    """The database file as it would be after SQLite's recovery and a checkpoint."""

    database_fd: int
    size: int
    page_size: int = _CHUNK_BYTES
    overrides: dict[int, tuple[int, int]] = field(default_factory=dict)
    """The descriptor and offset of each page that a journal supersedes, by page number."""

    def apply_wal(self, fd: int) -> None:
        """Apply the committed frames of the write-ahead log."""
        header = _read_struct(fd, _WAL_HEADER, 0)
        if not header or header[0] not in _WAL_MAGICS or header[1] not in _PAGE_SIZES:
            return
        _, page_size, salt = header
        frame_size = _WAL_FRAME.size + page_size
        uncommitted = {}
        for offset in range(_WAL_HEADER.size, os.fstat(fd).st_size - frame_size + 1, frame_size):
            page_number, page_count, frame_salt = _read_struct(fd, _WAL_FRAME, offset)
            if frame_salt != salt:
                return
            uncommitted[page_number] = (fd, offset + _WAL_FRAME.size)
            if page_count:
                self.overrides |= uncommitted
                self.page_size, self.size, uncommitted = page_size, page_count * page_size, {}

    def apply_rollback_journal(self, fd: int) -> None:
        """Restore the pages that an interrupted transaction overwrote."""
        header = _read_struct(fd, _JOURNAL_HEADER, 0)
        if not header or header[0] != _JOURNAL_MAGIC or not _PAGE_SIZES.issuperset(header[3:]):
            return
        _, _, page_count, sector_size, self.page_size = header
        self.size = page_count * self.page_size
        offset, record_size, file_size = 0, self.page_size + 8, os.fstat(fd).st_size
        while header and header[0] == _JOURNAL_MAGIC:
            offset += sector_size
            for _ in range(min(header[1], (file_size - offset) // record_size)):
                page_number = int.from_bytes(os.pread(fd, 4, offset))
                self.overrides.setdefault(page_number, (fd, offset + 4))
                offset += record_size
            offset += -offset % sector_size
            header = _read_struct(fd, _JOURNAL_HEADER, offset)

    def has_same_content(self, other: DatabaseImage) -> bool:
        # A journal's page count is untrusted, and must not make the comparison unbounded.
        if self.size != other.size or self.size > self._get_stored_bytes():
            return False
        pairs = zip(self._read_chunks(), other._read_chunks(), strict=True)
        return all(first == second for first, second in pairs)

    def _get_stored_bytes(self) -> int:
        return os.fstat(self.database_fd).st_size + len(self.overrides) * self.page_size

    def _read_chunks(self) -> Iterator[bytes]:
        for start in range(0, self.size, _CHUNK_BYTES):
            offsets = range(start, min(start + _CHUNK_BYTES, self.size), self.page_size)
            yield b"".join(map(self._read_page, offsets))

    def _read_page(self, offset: int) -> bytes:
        page_number = offset // self.page_size + 1
        fd, source_offset = self.overrides.get(page_number, (self.database_fd, offset))
        length = min(self.page_size, self.size - offset)
        return os.pread(fd, length, source_offset).ljust(length, b"\0")


def _read_struct(fd: int, layout: struct.Struct, offset: int) -> tuple[Any, ...]:
    """Return an empty tuple at the end of the file."""
    data = os.pread(fd, layout.size, offset)
    return layout.unpack(data) if len(data) == layout.size else ()
