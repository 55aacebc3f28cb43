"""One changed file's content, as display lines or a note."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from box.client import Client
from box.client.diffs import read_file, read_remaining_lines
from box.formatting.changes import Line, build_display_lines

# The time to lay out a label grows faster than its length.
_MAX_ROW_LENGTH = 400


class Content(NamedTuple):
    note: str
    lines: list[Line]
    is_complete: bool = True


def read_content(client: Client, task_id: str, path: str, max_lines: int | None = None) -> Content:
    """Read up to `max_lines` display lines of `path`. Blocks, so call it on a thread."""
    file = read_file(client, task_id, path, line_limit=max_lines)
    if max_lines is None:
        file = read_remaining_lines(client, task_id, file)
    lines = list(split_long_lines(build_display_lines(file)))
    visible_lines = lines[:max_lines]
    return Content(
        file.note or "", visible_lines, file.next_line_offset is None and visible_lines == lines
    )


def split_long_lines(lines: Iterable[Line]) -> Iterator[Line]:
    """Split lines longer than `_MAX_ROW_LENGTH` into continuation rows without line numbers."""
    for line in lines:
        yield line._replace(text=line.text[:_MAX_ROW_LENGTH])
        for start in range(_MAX_ROW_LENGTH, len(line.text), _MAX_ROW_LENGTH):
            yield Line(line.kind, line.text[start : start + _MAX_ROW_LENGTH])
