"""The parts of a task's diff that the portal's pages render. Every function blocks."""

import hashlib
import os
from collections import defaultdict
from typing import NamedTuple

from box.changes.diff.comparison import get_max_size
from box.changes.diff.rows import Row
from box.formatting.changes import Line, build_display_lines, describe_file, is_viewable
from box.models.changes import ChangeWarning, Skipped
from box.models.files import FileDiff
from box.portal.paging import Pagination
from box.tasks.diff_query import TaskDiff

_ROWS_PER_PAGE = 50
_LINES_PER_PAGE = 1000
# Limits on the files that start expanded. Other files load when they are opened.
_MAX_EXPANDED_ROWS = 12
_MAX_EXPANDED_LINES = 400
_MAX_EXPANDED_FILE_BYTES = 100_000


class FileView(NamedTuple):
    file: FileDiff
    details: list[str]
    group_key: str | None = None
    """The first path of its entry in `ChangesView.groups`."""
    line_page: Pagination[int] | None = None
    """None if the file's hunks have not been read."""

    @property
    def element_id(self) -> str:
        return f"change-{hashlib.sha256(os.fsencode(self.file.path)).hexdigest()[:16]}"

    @property
    def is_media(self) -> bool:
        return is_viewable(self.file)

    @property
    def lines(self) -> list[Line]:
        return build_display_lines(self.file)


class ChangesView(NamedTuple):
    page: Pagination[Row]
    files: list[FileView]
    groups: list[list[str]]
    """The unkept paths of every page, grouped by what one checkbox selects."""
    warnings: list[ChangeWarning]
    skipped: list[Skipped]

    @property
    def unkept_count(self) -> int:
        return sum(map(len, self.groups))


def build_changes_view(diff: TaskDiff, page_number: int) -> ChangesView:
    groups: dict[str, list[str]] = defaultdict(list)
    for row in diff.rows:
        if row.change.path not in diff.kept_paths:
            groups[row.unit or row.change.path].append(row.change.path)
    page = Pagination(diff.rows, page_number, _ROWS_PER_PAGE)
    files, line_count = [], 0
    for index, row in enumerate(page.items):
        file, line_page = diff.builder.build_summary(row), None
        has_room = index < _MAX_EXPANDED_ROWS and line_count < _MAX_EXPANDED_LINES
        is_small = is_viewable(file) or get_max_size(row.change) <= _MAX_EXPANDED_FILE_BYTES
        if has_room and is_small and file.content_changed:
            file, line_page = _read_line_page(diff, row, 1)
            line_count += line_page.total
        group = [] if file.kept else groups[row.unit or file.path]
        details = describe_file(file, len(group))
        files.append(FileView(file, details, next(iter(group), None), line_page))
    return ChangesView(page, files, list(groups.values()), diff.warnings, diff.skipped)


def build_file_view(diff: TaskDiff, path: str, page_number: int) -> FileView:
    file, line_page = _read_line_page(diff, diff.get_row(path), page_number)
    return FileView(file, describe_file(file), line_page=line_page)


def _read_line_page(diff: TaskDiff, row: Row, page_number: int) -> tuple[FileDiff, Pagination[int]]:
    file = diff.builder.build_with_hunks(row, 0, _LINES_PER_PAGE)
    page = Pagination(range(file.line_count or 0), page_number, _LINES_PER_PAGE)
    if page.start:
        file = diff.builder.build_with_hunks(row, page.start, _LINES_PER_PAGE)
    return file, page
