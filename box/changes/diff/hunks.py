"""A text file's change, as the hunks of a unified diff."""

import io
import os
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq
from typing import Any

from box.linux.processes import run_program
from box.linux.syscalls import open_memory_file

# difflib can take quadratic time. Above this line count, spawning GNU diff is faster.
_MAX_LINES_FOR_DIFFLIB = 200
_NO_NEWLINE = b"\n\\ No newline at end of file\n"


def compute_hunks(old: bytes, new: bytes) -> bytes:
    # Only a line feed ends a line, as in git.
    before, after = io.BytesIO(old).readlines(), io.BytesIO(new).readlines()
    head = _count_equal_lines(before, after)
    tail = _count_equal_lines(reversed(before[head:]), reversed(after[head:]))
    differing = [len(lines) - head - tail for lines in (before, after)]
    if all(differing) and sum(differing) > _MAX_LINES_FOR_DIFFLIB:
        return _run_gnu_diff(old, new)
    groups = _MiddleMatcher(before, after, head, tail).get_grouped_opcodes()
    return b"".join(line for group in groups for line in _format_hunk(group, before, after))


class _MiddleMatcher(SequenceMatcher[bytes]):
    """Searches only between the `head` and `tail` lines that both sides share."""

    def __init__(self, before: list[bytes], after: list[bytes], head: int, tail: int) -> None:
        old_end, new_end = len(before) - tail, len(after) - tail
        super().__init__(None, before[head:old_end], after[head:new_end])
        self._head = head
        self._tail = ("equal", old_end, len(before), new_end, len(after))

    def get_opcodes(self) -> list[Any]:
        head = self._head
        middle = (
            (kind, *(head + index for index in bounds)) for kind, *bounds in super().get_opcodes()
        )
        return [("equal", 0, head, 0, head), *middle, self._tail]


def _count_equal_lines(first: Iterable[bytes], second: Iterable[bytes]) -> int:
    return sum(takewhile(bool, map(eq, first, second, strict=False)))


def _format_hunk(group: list[Any], before: list[bytes], after: list[bytes]) -> Iterator[bytes]:
    first, last = group[0], group[-1]
    yield b"@@ -%s +%s @@\n" % (_format_range(first[1], last[2]), _format_range(first[3], last[4]))
    for kind, old_start, old_end, new_start, new_end in group:
        yield from _prefix_lines(b" " if kind == "equal" else b"-", before[old_start:old_end])
        if kind != "equal":
            yield from _prefix_lines(b"+", after[new_start:new_end])


def _format_range(start: int, end: int) -> bytes:
    """An empty range has the number of the line before it."""
    return b"%d" % end if end - start == 1 else b"%d,%d" % (start + (end > start), end - start)


def _prefix_lines(prefix: bytes, lines: list[bytes]) -> Iterator[bytes]:
    return (prefix + (line if line.endswith(b"\n") else line + _NO_NEWLINE) for line in lines)


def _run_gnu_diff(old: bytes, new: bytes) -> bytes:
    with open_memory_file(old) as old_fd, open_memory_file(new) as new_fd:
        files = (f"/proc/{os.getpid()}/fd/{fd}" for fd in (old_fd, new_fd))
        return run_program("diff", "--text", "-u", *files, ok_statuses=(1,)).split(b"\n", 2)[2]
