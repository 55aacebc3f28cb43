"""Converting unified diff hunks to the numbered lines of the API."""

import hashlib
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from box.models.files import Hunk, HunkLine, LineKind

_HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@(?=\n)", re.MULTILINE)
_LINE = re.compile(rb"\n([ +-])([^\n]*)(\n\\)?")
_KINDS: dict[bytes, LineKind] = {b" ": "context", b"+": "added", b"-": "removed"}


class LineCounts(NamedTuple):
    additions: int
    deletions: int
    total: int


def count_lines(hunks: bytes) -> LineCounts:
    additions, deletions, context = map(hunks.count, (b"\n+", b"\n-", b"\n "))
    return LineCounts(additions, deletions, additions + deletions + context)


def parse_hunks(hunks: bytes, id_seed: bytes, line_offset: int, line_limit: int) -> list[Hunk]:
    """Return the hunks that hold `line_limit` lines from `line_offset`, with only those lines."""
    parsed = []
    start, stop = line_offset, line_offset + line_limit
    for header in _HEADER.finditer(hunks):
        if stop <= 0:
            break
        next_header = _HEADER.search(hunks, header.end())
        body = hunks[header.end() : next_header.start() if next_header else None]
        line_count = count_lines(body).total
        if start < line_count:
            old_start, old_count, new_start, new_count = map(int, header.groups(b"1"))
            numbered = islice(_number_lines(body, old_start, new_start), max(start, 0), stop)
            hunk = Hunk(
                id=hashlib.sha256(id_seed + header[0] + body).hexdigest()[:16],
                old_start=old_start,
                old_count=old_count,
                new_start=new_start,
                new_count=new_count,
                lines=[_build_line(*line) for line in numbered],
            )
            parsed.append(hunk)
        start, stop = start - line_count, stop - line_count
    return parsed


def _number_lines(body: bytes, old: int, new: int) -> Iterator[tuple[re.Match[bytes], int, int]]:
    for match in _LINE.finditer(body):
        yield match, old, new
        old += match[1] != b"+"
        new += match[1] != b"-"


def _build_line(match: re.Match[bytes], old: int, new: int) -> HunkLine:
    kind = _KINDS[match[1]]
    return HunkLine(
        kind=kind,
        text=match[2].decode(errors="surrogateescape"),
        old=None if kind == "added" else old,
        new=None if kind == "removed" else new,
        no_newline=True if match[3] else None,
    )
