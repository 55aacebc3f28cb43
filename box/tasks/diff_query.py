"""The diff query: a task's changes as a list, as rows with hunks, and as a patch."""

from box.changes.diff.comparison import ContentComparer
from box.changes.diff.file_diffs import FileDiffBuilder
from box.changes.diff.patch import Patch, render_patch
from box.changes.diff.rows import Row, build_rows
from box.changes.manifest import (
    Change,
    Manifest,
    filter_by_path,
    get_leaf_changes,
    list_moves,
    summarize_changes,
)
from box.errors import NotFound
from box.models.changes import ChangeWarning, Diff, DiffQuery
from box.models.records import TaskRecord
from box.store.layout import TaskPaths


class TaskDiff:
    """Serves one request, on a worker thread."""

    def __init__(
        self,
        task: TaskRecord,
        paths: TaskPaths,
        manifest: Manifest,
        kept_paths: set[str],
        warnings: list[ChangeWarning],
    ) -> None:
        self._task = task
        self._manifest = manifest
        self._comparer = ContentComparer(paths)
        self.kept_paths = kept_paths
        self.warnings = warnings
        self.skipped = manifest.skipped
        self.rows = build_rows(manifest, {warning.path for warning in warnings})
        self.builder = FileDiffBuilder(self._comparer, kept_paths, task.conflicts)

    def get_row(self, path: str) -> Row:
        for row in self.rows:
            if row.change.path == path:
                return row
        raise _build_not_found_error(path)

    def run_query(self, query: DiffQuery) -> Diff:
        changes, rows = self._filter_changes(query)
        page = rows[query.offset : query.offset + query.limit]
        if query.patch if query.hunks is None else query.hunks:
            files = self.builder.build_page(page, query.line_offset, query.line_limit)
        else:
            files = [self.builder.build_summary(row) for row in page]
        patch = Patch()
        if query.patch:
            offset = query.patch_offset
            patch = render_patch(self._comparer, changes, binary=query.binary, offset=offset)
        path, roots, end = query.file or query.path, self._task.roots, query.offset + len(files)
        return Diff(
            changes=summarize_changes(changes),
            diff=patch.text,
            truncated=patch.next_offset is not None,
            next_patch_offset=patch.next_offset,
            omitted=patch.omitted,
            files=files,
            file_count=len(rows),
            next_offset=end if end < len(rows) else None,
            roots=roots if len(roots or {}) > 1 else None,
            moves=[
                m
                for m in list_moves(self._manifest.changes)
                if not path or path in (m.source, m.to)
            ],
            skipped=[] if path else self.skipped,
            warnings=self.warnings,
            kept=[
                change.path
                for change in get_leaf_changes(changes)
                if change.path in self.kept_paths
            ],
        )

    def _filter_changes(self, query: DiffQuery) -> tuple[list[Change], list[Row]]:
        changes = self._manifest.changes
        if query.file:
            row = self.get_row(query.file)
            return [change for change in changes if change.path in row.paths], [row]
        if not query.path:
            return changes, self.rows
        changes = filter_by_path(changes, query.path)
        if not changes:
            raise _build_not_found_error(query.path)
        paths = {change.path for change in changes}
        return changes, [row for row in self.rows if not paths.isdisjoint(row.paths)]


def _build_not_found_error(path: str) -> NotFound:
    return NotFound("no_such_change", f"The task did not change {path!r}.")
