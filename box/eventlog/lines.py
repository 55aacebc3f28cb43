"""Locating lines in the log file. It is sorted by `seq`, so binary search needs no index."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from typing import Any

type LogRecord = dict[str, Any]

GENESIS_HASH = "0" * 64
_MAX_BLOCK_BYTES = 1 << 18
_SEQ_PATTERN = re.compile(rb'"seq": ?(\d{1,20})')


def hash_line(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()


def parse_record(line: bytes) -> LogRecord | None:
    """Return None if `line` is not a JSON object with an integer `seq`."""
    try:
        event = json.loads(line)
    except ValueError, RecursionError:
        return None
    return event if isinstance(event, dict) and isinstance(event.get("seq"), int) else None


def iter_blocks(fd: int, start: int, end: int) -> Iterator[bytes]:
    """Yield the bytes from offset `start` to `end`, in blocks of complete lines."""
    size = 8192
    while start < end:
        block = os.pread(fd, min(size, end - start), start)
        complete_length = block.rfind(b"\n") + 1
        if complete_length:
            yield block[:complete_length]
            start += complete_length
            size = min(size * 2, _MAX_BLOCK_BYTES)
        elif len(block) < size:
            return
        else:
            size *= 2


def iter_matching_lines(block: bytes, pattern: re.Pattern[bytes]) -> Iterator[bytes]:
    """Yield the lines of `block` that match `pattern`, without splitting the others."""
    end = 0
    while match := pattern.search(block, end):
        start = block.rfind(b"\n", 0, match.start()) + 1
        end = block.index(b"\n", match.end())
        yield block[start:end]


def find_line_start(fd: int, offset: int) -> int:
    """Return the start offset of the line that contains the byte at `offset`."""
    while offset > 0:
        start = max(0, offset - 8192)
        newline = os.pread(fd, offset - start, start).rfind(b"\n")
        if newline >= 0:
            return start + newline + 1
        offset = start
    return 0


def read_line(fd: int, start: int, end: int) -> bytes:
    return next(iter_blocks(fd, start, end), b"").partition(b"\n")[0]


def find_offset_after(fd: int, seq: int, end: int) -> int:
    """Return the offset of the first event whose sequence number is greater than `seq`."""
    low, high = 0, end
    while low < high:
        start = find_line_start(fd, (low + high) // 2)
        line = read_line(fd, start, end)
        match = _SEQ_PATTERN.search(line)
        if match and int(match[1]) > seq:
            high = start
        else:
            low = start + len(line) + 1
    return low


def read_event_hash(fd: int, seq: int, end: int) -> str:
    return (
        hash_line(read_line(fd, find_offset_after(fd, seq - 1, end), end)) if seq else GENESIS_HASH
    )
