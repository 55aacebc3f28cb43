"""Commands that list and inspect tasks."""

import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from box import formatting
from box.cli import diffs, terminal, views
from box.cli.command import CommandContext, CommandRegistry, declare_argument, declare_flag
from box.cli.commands.workspaces import complete_workspaces
from box.cli.resolvers import (
    OPTIONAL_TASK_ARGUMENT,
    TASK_ARGUMENT,
    complete_changed_paths,
    list_tasks,
    resolve_change_paths,
    resolve_task_id,
)
from box.cli.text import Line, bold, dim, format_paragraph, format_table, yellow
from box.cli.transfers import OUTPUT_OPTION, save_download
from box.client import models
from box.client.diffs import read_complete_patch, read_file_list

commands = CommandRegistry()

_PATH_ARGUMENT = declare_argument(
    "path", metavar="PATH", completer=complete_changed_paths, help="a changed file"
)


@commands.register_command(
    "tasks",
    declare_argument(
        "--state", choices=["queued", "running", "waiting", "done", "failed", "undone"]
    ),
    declare_argument("--review", choices=["pending", "kept", "conflict", "undone"]),
    declare_argument("-w", "--workspace", metavar="NAME", completer=complete_workspaces),
    declare_argument(
        "-n", "--limit", metavar="N", type=int, default=20, help="the maximum number; default: 20"
    ),
)
def show_tasks(context: CommandContext, limit: int, **filters: str | None) -> None:
    """List tasks, newest first."""
    tasks = list_tasks(context, limit=limit, **filters)
    context.print_result(tasks, format_task_table(tasks) if tasks else [])
    if context.as_json:
        return
    if not tasks:
        message = (
            "No task fits." if any(filters.values()) else "No tasks yet. `box run` starts one."
        )
        terminal.print_stderr([dim(message)])
    elif len(tasks) == limit and list_tasks(context, limit=1, before=tasks[-1]["seq"], **filters):
        terminal.print_stderr([dim(f"These are the newest {limit}. --limit shows more.")])


def format_task_table(tasks: Sequence[dict[str, Any]]) -> list[Line]:
    rows = (
        [
            dim(task["id"]),
            views.format_status(task["state"], task["review"], task["changed"]),
            task["title"],
            ", ".join(f"{name}/" for name in task["roots"] or ()) or task["workspace"],
            formatting.format_dollars(task["costCents"]) if task["costCents"] else "",
            dim(formatting.format_age(task["createdAt"])),
        ]
        for task in tasks
    )
    headings = ["ID", "STATE", "TITLE", "IN", "COST", "STARTED"]
    return format_table(headings, rows, terminal.get_column_count(), ["TITLE", "IN"])


@commands.register_command("show", OPTIONAL_TASK_ARGUMENT)
def show_task(context: CommandContext, task: str | None) -> None:
    """Show a task's steps, cost, network access and changes."""
    detail = context.client.task(resolve_task_id(context, task))
    context.print_result(detail, _format_task(context, detail), paged=True)


def _format_task(context: CommandContext, task: models.tasks.TaskDetail) -> Iterator[Line]:
    yield from views.format_heading(task)
    yield []
    yield [dim("State      "), views.format_status(task.state, task.review, task.changed)]
    fields: dict[str, Sequence[str | None]] = {
        "Started": [formatting.format_time(task.created_at, "%Y-%m-%d %H:%M")],
        "Prompt": [task.prompt if task.prompt.strip() != task.title else None],
        "Model": [task.model],
        "Cost": [views.format_cost(task, task.cost_cents)],
        "May reach": [", ".join(task.hosts)],
        "Reached": [", ".join(task.reached)],
        "Blocked": [f"{item.host} ({item.reason})" for item in task.blocked],
        "Tools": [
            f"{item.tool}: {item.reversal or item.summary or item.state}"
            for item in task.tool_calls
        ],
        "No undo": task.cannot_recall,
        "Summary": [task.summary],
        "Error": [task.error],
        "Conflicts": [formatting.escape_single_line(path) for path in task.conflicts],
        "Your saves": [f"{file} (made during a Keep)" for file in task.rescued],
    }
    for label, values in fields.items():
        yield from views.format_field(label, values)
    if task.steps:
        yield from ([], [bold("Steps")])
    for step in task.steps:
        yield from format_paragraph(step.text, dim(f"  {formatting.format_time(step.at)}  "))
    for approval in context.client.approvals(task=task.id, state="pending"):
        yield from ([], *views.format_approval(approval.question, approval.cost_cents))
        yield views.format_hint(f"approve {approval.id}", f"deny {approval.id}")
    if not task.active and task.state != "undone":
        yield from ([], *diffs.read_overview(context.client, task.id))
    if task.state != "waiting" and (hints := views.format_next_steps(task)):
        yield from ([], *hints)


@commands.register_command(
    "diff",
    OPTIONAL_TASK_ARGUMENT,
    declare_argument(
        "path",
        metavar="PATH",
        nargs="?",
        completer=complete_changed_paths,
        help="show only this path",
    ),
    declare_flag("--stat", help="list the changed files only"),
    declare_flag("--binary", help="include binary files in a patch that goes to a pipe or a file"),
)
def show_diff(
    context: CommandContext, task: str | None, path: str | None, stat: bool, binary: bool
) -> None:
    """Show a task's changes.

    If the output is a pipe or a file, it is an exact patch that `git apply` accepts.
    """
    task_id = resolve_task_id(context, task)
    path = None if path is None else resolve_change_paths(context, task_id, [path])[0]
    if not context.as_json and (stat or sys.stdout.isatty()):
        with terminal.show_progress("Reading the changes"):
            lines = list(diffs.read_overview(context.client, task_id, path))
            lines += [] if stat else diffs.read_contents(context.client, task_id, path)
        terminal.page_lines(lines)
        return
    with terminal.show_progress("Reading the changes"):
        if stat:
            result = read_file_list(context.client, task_id, path)
        else:
            result = read_complete_patch(
                context.client, task_id, path, binary=binary, hunks=context.as_json
            )
    if context.as_json:
        context.print_result(result, [])
        return
    terminal.print_stderr(*views.format_warnings(result.warnings))
    sys.stdout.buffer.write(os.fsencode(result.diff))
    sys.stdout.buffer.flush()
    for omitted in result.omitted:
        terminal.print_stderr(
            [yellow("Not in the patch: "), omitted.path, dim(f"  ({omitted.reason})")]
        )


@commands.register_command(
    "file",
    TASK_ARGUMENT,
    _PATH_ARGUMENT,
    declare_flag("--before", help="save the version from before the task"),
    OUTPUT_OPTION,
)
def save_changed_file(
    context: CommandContext, task: str, path: str, before: bool, output: str | None
) -> None:
    """Save a file that a task changed, to check it before Keep."""
    task_id = resolve_task_id(context, task)
    (change_path,) = resolve_change_paths(context, task_id, [path])
    with context.client.changed_file(
        task_id, change_path, "before" if before else "after"
    ) as download:
        stem, extension = os.path.splitext(os.path.basename(change_path))
        # Without a suffix, the download could occupy the path that Keep will write.
        save_download(
            context, download, f"{stem}.{'before' if before else 'after'}{extension}", output
        )
