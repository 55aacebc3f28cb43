"""The keep, unkeep and undo commands."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
lazy from pathlib import PurePosixPath

from box import formatting
from box.cli import diffs, prompts, terminal, views
from box.cli.command import CommandContext, CommandRegistry, declare_argument, declare_flag
from box.cli.resolvers import (
    TASK_ARGUMENT,
    complete_changed_paths,
    resolve_change_paths,
    resolve_task_id,
)
from box.cli.text import Line, dim, green, yellow
from box.client import Refused, Unreachable, models
from box.client.diffs import read_file_list
from box.formatting.changes import format_status_counts
from box.formatting.tasks import list_reversible_calls

commands = CommandRegistry()

_REVERSAL_TIMEOUT_SECONDS = 20


@commands.register_command(
    "keep",
    TASK_ARGUMENT,
    declare_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        completer=complete_changed_paths,
        help="keep only these paths",
    ),
    declare_flag("--confirm", help="keep the changes despite their warnings"),
)
def keep_task(context: CommandContext, task: str, paths: list[str], confirm: bool) -> None:
    """Apply a task's changes, or some of them, to your folder."""
    task_id = resolve_task_id(context, task)
    selected = resolve_change_paths(context, task_id, paths)
    # An empty path is the task's root, which selects every change.
    selected = [] if "" in selected else selected
    try:
        kept = keep_changes(context, task_id, selected or None, confirm=confirm)
    except Refused as error:
        if error.warnings:
            error.add_note("To keep these anyway, run the command again with --confirm.")
        raise
    context.print_result(kept, format_outcome(context, task_id, "Kept", kept.kept, list_files=True))


def keep_changes(
    context: CommandContext,
    task_id: str,
    paths: Sequence[str] | None = None,
    *,
    confirm: bool = False,
) -> models.changes.Kept:
    with _show_transaction_progress("Keeping", task_id):
        return context.client.keep(task_id, paths, confirm=confirm)


@commands.register_command("unkeep", TASK_ARGUMENT)
def unkeep_task(context: CommandContext, task: str) -> None:
    """Revert a task's kept changes. They can be kept again."""
    task_id = resolve_task_id(context, task)
    with _show_transaction_progress("Taking the changes back out", task_id):
        reverted = context.client.unkeep(task_id)
    context.print_result(reverted, format_outcome(context, task_id, "Took back", reverted.reverted))


@commands.register_command(
    "undo",
    TASK_ARGUMENT,
    declare_flag("-y", "--yes", help="do not ask for confirmation"),
    declare_flag("--preview", help="only show what Undo would do"),
)
def undo_task(context: CommandContext, task: str, yes: bool, preview: bool) -> None:
    """Stop a task and discard its changes, kept or not."""
    task_id = resolve_task_id(context, task)
    if preview:
        undo_preview = context.client.undo_preview(task_id)
        context.print_result(
            undo_preview,
            diffs.format_undo_preview(context.client.task(task_id), undo_preview),
            paged=True,
        )
    else:
        confirm_and_undo(context, task_id, needs_confirmation=not yes)


def confirm_and_undo(context: CommandContext, task_id: str, *, needs_confirmation: bool) -> None:
    task = context.client.task(task_id)
    if needs_confirmation and "undo" in task.actions:
        terminal.print_stderr(
            *diffs.format_undo_preview(task, context.client.undo_preview(task_id))
        )
        prompts.require_confirmation(
            f"Undo “{task.title}”? It cannot be redone.", "Add --yes to undo it."
        )
    with _show_transaction_progress("Undoing", task_id):
        undone = context.client.undo(task_id)
    context.print_result(undone, _format_undo_result(context, task_id))


def _format_undo_result(context: CommandContext, task_id: str) -> Iterator[Line]:
    # Apps reverse their tool calls asynchronously, after the Undo request returns.
    deadline = time.monotonic() + _REVERSAL_TIMEOUT_SECONDS
    with terminal.show_progress("Reversing its tool calls"):
        while (
            list_reversible_calls(task := context.client.task(task_id))
            and time.monotonic() < deadline
        ):
            time.sleep(0.1)
    yield [green("✓ Undone: "), task.title]
    yield from (["  ", tool_call.reversal] for tool_call in task.tool_calls if tool_call.reversal)
    yield from (
        [yellow("  Still being reversed: "), description]
        for description in list_reversible_calls(task)
    )
    yield from (
        [yellow("  Cannot be recalled: "), description] for description in task.cannot_recall
    )


def format_outcome(
    context: CommandContext,
    task_id: str,
    verb: str,
    changes: Sequence[models.changes.PathChange],
    *,
    list_files: bool = False,
) -> Iterator[Line]:
    """Describe the `changes` that a Keep or Undo Keep applied, and what is left to review."""
    task, files = context.client.task(task_id), read_file_list(context.client, task_id).files
    paths = {change.path for change in changes}
    # `changes` omits a directory that has changed content, but `files` may have its mode.
    paths |= {f"{parent}/" for path in paths for parent in PurePosixPath(path).parents}
    applied = [file for file in files if file.path in paths]
    target = formatting.format_target(task.workspace, task.roots)
    yield [green(f"✓ {verb}: "), format_status_counts(applied).lower(), dim(f" in {target}")]
    if list_files:
        yield from diffs.format_file_list(applied)
    if remaining := [file for file in files if not file.kept]:
        yield [f"Left to review: {format_status_counts(remaining)}"]
        yield from views.format_next_steps(task)
    else:
        yield [dim(f"`box undo {task_id}` puts everything back.")]


@contextmanager
def _show_transaction_progress(description: str, task_id: str) -> Iterator[None]:
    try:
        with terminal.show_progress(description):
            yield
    except KeyboardInterrupt, Unreachable:
        terminal.print_stderr(
            [], [f"The box does all of it or nothing. `box show {task_id}` says which."]
        )
        raise
