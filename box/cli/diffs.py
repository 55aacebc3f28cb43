"""Formatting a task's changes for the terminal."""

from collections.abc import Iterable, Iterator, Sequence

from box import formatting
from box.cli import views
from box.cli.text import Line, bold, cyan, dim, green, plain, red, yellow
from box.client import Client, models
from box.client.diffs import iterate_files, read_file_list
from box.formatting.changes import (
    NO_NEWLINE,
    count_unit_sizes,
    describe_file,
    format_file_name,
    format_status_counts,
)
from box.formatting.tasks import list_reversible_calls

_STATUS_STYLES = {"added": green, "modified": yellow, "deleted": red, "renamed": cyan}
_LINE_STYLES = {"added": ("+", green), "removed": ("-", red), "context": (" ", plain)}
# The output is built in memory for the pager, so files past this many characters are left out.
_MAX_DIFF_CHARACTERS = 4 << 20


def format_file_list(
    files: Sequence[models.files.FileDiff], *, mark_kept: bool = False
) -> Iterator[Line]:
    unit_sizes = count_unit_sizes(files)
    for file in files:
        details = describe_file(file, unit_sizes[file.unit])
        yield [
            _STATUS_STYLES[file.status](f"  {file.status:<10}"),
            format_file_name(file),
            *(dim(f"  · {detail}") for detail in details),
            dim("  (kept)" if mark_kept and file.kept else ""),
            red("  (conflict)" if file.conflict else ""),
        ]


def format_overview(diff: models.changes.Diff) -> Iterator[Line]:
    """`diff.files` must hold every page."""
    if diff.warnings:
        yield from (*views.format_warnings(diff.warnings), [])
    is_all_kept = bool(diff.files) and all(file.kept for file in diff.files)
    yield [bold(format_status_counts(diff.files)), dim("  (kept)" if is_all_kept else "")]
    yield from format_file_list(diff.files, mark_kept=not is_all_kept)
    for skipped in diff.skipped:
        yield [dim("  skipped   "), skipped.path, dim(f"  ({skipped.reason})")]


def read_overview(client: Client, task_id: str, path: str | None = None) -> Iterator[Line]:
    return format_overview(read_file_list(client, task_id, path))


def format_contents(files: Iterable[models.files.FileDiff]) -> Iterator[Line]:
    character_count = 0
    for file in files:
        if not file.content_changed:
            continue  # The overview already describes it.
        if character_count > _MAX_DIFF_CHARACTERS:
            yield []
            yield [yellow("The lines of later files are cut. `box diff ID PATH` shows each.")]
            return
        yield from ([], [bold(format_file_name(file))])
        if file.note:
            yield [dim(file.note)]
        for hunk in file.hunks:
            character_count += sum(len(line.text) + 2 for line in hunk.lines)
            yield from _format_hunk(hunk)


def read_contents(client: Client, task_id: str, path: str | None = None) -> Iterator[Line]:
    return format_contents(iterate_files(client, task_id, path))


def _format_hunk(hunk: models.files.Hunk) -> Iterator[Line]:
    old, new = (
        str(start) if count == 1 else f"{start},{count}"
        for start, count in ((hunk.old_start, hunk.old_count), (hunk.new_start, hunk.new_count))
    )
    yield [cyan(f"@@ -{old} +{new} @@")]
    for line in hunk.lines:
        prefix, style = _LINE_STYLES[line.kind]
        text = line.text.removesuffix("\r")
        shows_return = text != line.text and line.kind != "context"
        yield [style(prefix + text.expandtabs(4)), dim("\r" if shows_return else "")]
        if line.no_newline:
            yield [dim(f"\\ {NO_NEWLINE}")]


def format_undo_preview(
    task: models.tasks.TaskDetail, preview: models.changes.UndoPreview
) -> Iterator[Line]:
    if task.active:
        yield ["Undo stops the task and discards its work."]
    elif preview.removed or preview.restored or preview.stays:
        yield [f"In {formatting.format_target(task.workspace, task.roots)}:"]
    elif task.changed:
        changes = formatting.format_count(task.changed, "change")
        yield [f"Undo discards its {changes}. No file of yours changes."]
    yield from ([red("  comes out   "), path] for path in preview.removed)
    yield from ([green("  comes back  "), path] for path in preview.restored)
    for shadowed in preview.stays:
        yield [dim("  stays       "), shadowed.path, dim(f"  (changed later by {shadowed.task})")]
    yield from (
        [green("  is reversed "), description] for description in list_reversible_calls(task)
    )
    yield from (
        [yellow("  cannot be recalled  "), description] for description in task.cannot_recall
    )
