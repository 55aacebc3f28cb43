"""Describing the rows of a change list as the API's `files`."""

import os
from collections.abc import Callable, Collection, Sequence
from typing import Any

from box.changes.diff.comparison import MAX_FILE_BYTES, ContentComparer, get_max_size
from box.changes.diff.hunk_lines import count_lines, parse_hunks
from box.changes.diff.rows import Row, get_mode_change
from box.changes.manifest import Change, Entry
from box.linux.fs.tree import iterate_ancestors
from box.models.files import FileDiff, FileVersion

# A page of files with hunks ends with the file that reaches one of these limits.
MAX_PAGE_LINES = 10_000
MAX_PAGE_CHARACTERS = 2 << 20
MAX_PAGE_COMPARED_BYTES = 16 << 20


class FileDiffBuilder:
    """Every method blocks."""

    def __init__(
        self, comparer: ContentComparer, kept_paths: Collection[str], conflicts: Collection[str]
    ) -> None:
        self._comparer = comparer
        self._kept_paths = kept_paths
        self._conflicts = {path.removesuffix("/") for path in conflicts}

    def build_summary(self, row: Row) -> FileDiff:
        """Describe `row` without reading its content."""
        return FileDiff(**self._get_summary_fields(row))

    def build_with_hunks(self, row: Row, line_offset: int, line_limit: int) -> FileDiff:
        before, after = row.baseline.before, row.change.after
        # A link's target is in `before` or `after`, so only regular files have lines.
        files = [entry if entry and entry.kind == "file" else None for entry in (before, after)]
        hunks, note = b"", None
        if any(files):
            change = Change(row.change.path, files[0], files[1])
            comparison = self._comparer.compare_versions(change, row.baseline.path)
            hunks = comparison.hunks
            if comparison.is_too_large:
                note = "Too large to show line by line."
            elif comparison.is_binary:
                note = "Not text, so it has no lines to show."
        counts, line_end = count_lines(hunks), line_offset + line_limit
        id_seed = os.fsencode(f"{row.change.path}\0{[entry and entry.sha256 for entry in files]}")
        return FileDiff(
            **self._get_summary_fields(row),
            note=None if hunks else note or _explain_missing_hunks(row),
            additions=counts.additions,
            deletions=counts.deletions,
            line_count=counts.total,
            hunks=parse_hunks(hunks, id_seed, line_offset, line_limit),
            next_line_offset=line_end if line_end < counts.total else None,
        )

    def build_page(self, rows: Sequence[Row], line_offset: int, line_limit: int) -> list[FileDiff]:
        """Describe the first of `rows`, and as many more as the page limits allow."""
        files = []
        line_count = character_count = compared_bytes = 0
        for row in rows:
            files.append(file := self.build_with_hunks(row, line_offset, line_limit))
            lengths = [len(line.text) for hunk in file.hunks for line in hunk.lines]
            line_count += len(lengths)
            character_count += sum(lengths)
            size = get_max_size(row.change)
            compared_bytes += size if size <= MAX_FILE_BYTES else 0
            if (
                line_count >= MAX_PAGE_LINES
                or character_count >= MAX_PAGE_CHARACTERS
                or compared_bytes >= MAX_PAGE_COMPARED_BYTES
            ):
                break
        return files

    def _get_summary_fields(self, row: Row) -> dict[str, Any]:
        change, baseline = row.change, row.baseline
        return {
            "path": change.path,
            "status": row.status,
            "old_path": row.old_path,
            "before": _describe_version(baseline, baseline.before, self._comparer.read_before),
            "after": _describe_version(change, change.after, self._comparer.read_after),
            "mode": get_mode_change(row),
            "modified_at": None if change.mtime_ns is None else change.mtime_ns / 1e9,
            "unit": row.unit,
            "content_changed": _has_content_change(baseline.before, change.after),
            "kept": change.path in self._kept_paths,
            "conflict": bool(self._conflicts) and any(map(self._has_conflict, row.paths)),
        }

    def _has_conflict(self, path: str) -> bool:
        return any(
            candidate.removesuffix("/") in self._conflicts
            for candidate in (path, *iterate_ancestors(path))
        )


def _describe_version(
    change: Change, entry: Entry | None, read_content: Callable[[Change], bytes]
) -> FileVersion | None:
    if entry is None:
        return None
    target = os.fsdecode(read_content(change)) if entry.kind == "link" else None
    return FileVersion(path=change.path, kind=entry.kind, size=entry.size, target=target)


def _has_content_change(before: Entry | None, after: Entry | None) -> bool:
    has_file = any(entry and entry.kind == "file" for entry in (before, after))
    return has_file and not (before and before.has_same_content(after))


def _explain_missing_hunks(row: Row) -> str:
    before, after = row.baseline.before, row.change.after
    if row.change.is_directory:
        return "A folder has no lines to show."
    if before and before.has_same_content(after):
        return "Its content is the same."
    if all(entry.kind == "link" for entry in (before, after) if entry):
        return "A link has no lines to show."
    return "An empty file."
