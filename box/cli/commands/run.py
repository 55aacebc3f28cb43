"""The commands that start a task, follow it, and prompt for Keep or Undo."""

import sys

from box import formatting
from box.cli import diffs, prompts, terminal, views
from box.cli.command import CommandContext, CommandRegistry, declare_argument, declare_flag
from box.cli.commands import review
from box.cli.commands.workspaces import complete_workspaces
from box.cli.exits import DeclinedError, ExitCode, UsageError
from box.cli.resolvers import OPTIONAL_TASK_ARGUMENT, resolve_directory, resolve_task_id
from box.cli.text import bold
from box.client import Refused, models
from box.client.diffs import read_file_list
from box.formatting.changes import format_status_counts
lazy from box.cli.task_monitor import TaskMonitor

commands = CommandRegistry()


@commands.register_command(
    "run",
    declare_argument(
        "prompt", metavar="PROMPT", help="the instructions; - reads it from standard input"
    ),
    declare_argument(
        "directories", metavar="FOLDER", nargs="*", help="up to ten; default: use a workspace"
    ),
    declare_argument(
        "-b", "--budget", metavar="DOLLARS", help="ask before spending more, such as 0.50"
    ),
    declare_argument(
        "-w", "--workspace", metavar="NAME", completer=complete_workspaces, help="default: home"
    ),
    declare_argument("-t", "--title", help="default: the prompt's first line"),
    declare_argument(
        "--worker",
        choices=["agent", "claude", "droid", "script"],
        help="script runs the prompt with /bin/sh; default: one that the vault has a key for",
    ),
    declare_argument("--model", help="default: the worker's default model"),
    declare_argument(
        "--host",
        dest="hosts",
        metavar="HOST",
        action="append",
        help="allow connections to this host; repeatable",
    ),
    declare_argument(
        "--tool",
        dest="tools",
        metavar="TOOL",
        action="append",
        help="offer only the named tools; repeatable",
    ),
    declare_flag(
        "--keep", help="keep the changes without asking, if the task succeeds and has no warnings"
    ),
    declare_flag("-d", "--detach", help="print the task's id and leave it running"),
)
def run_task(
    context: CommandContext,
    prompt: str,
    directories: list[str],
    budget: str | None,
    keep: bool,
    detach: bool,
    **fields: object,
) -> int:
    """Start a task, follow its progress, then keep or undo its changes."""
    if keep and (detach or not directories):
        raise UsageError("--keep requires a FOLDER, and cannot be combined with --detach.")
    fields |= {
        "budgetCents": None if budget is None else formatting.parse_dollars(budget),
        "folders": [resolve_directory(context, directory) for directory in directories] or None,
        "prompt": sys.stdin.read() if prompt == "-" else prompt,
    }
    request = models.base.validate_request(fields, models.tasks.NewTask)
    try:
        with terminal.show_progress("Taking a copy"):
            task = context.client.create_task(request)
    except KeyboardInterrupt:
        terminal.print_stderr([], ["The task may still start."], views.format_hint("tasks"))
        return ExitCode.INTERRUPTED
    if detach:
        context.print_result(task, [[task.id]])
        return ExitCode.OK
    return _follow_and_review(context, task, keep=keep)


@commands.register_command("watch", OPTIONAL_TASK_ARGUMENT)
def watch_task(context: CommandContext, task: str | None) -> int:
    """Follow an existing task, then keep or undo its changes."""
    return _follow_and_review(context, context.client.task(resolve_task_id(context, task)))


def _follow_and_review(
    context: CommandContext, initial_task: models.tasks.Task, *, keep: bool = False
) -> int:
    try:
        terminal.print_stderr(*views.format_heading(initial_task), [])
        TaskMonitor(context.client, initial_task).follow_task()
    except KeyboardInterrupt:
        terminal.print_stderr([], ["The task goes on without this terminal."])
        terminal.print_stderr(
            views.format_hint(f"watch {initial_task.id}", f"undo {initial_task.id}")
        )
        return ExitCode.INTERRUPTED
    task = context.client.task(initial_task.id)
    terminal.print_stderr(*views.format_result(task))
    try:
        if keep and "keep" in task.actions:
            _keep_without_prompt(context, task.id)
        elif task.state != "undone" and not context.as_json:
            _review_changes(context, task)
    except KeyboardInterrupt:
        terminal.print_stderr([], *views.format_next_steps(context.client.task(task.id)))
        return ExitCode.INTERRUPTED
    context.print_result(context.client.task(task.id), [])
    return ExitCode.OK if task.state == "done" else ExitCode.TASK_FAILED


def _review_changes(context: CommandContext, task: models.tasks.TaskDetail) -> None:
    terminal.print_stderr([])
    if not (task.changed and prompts.is_interactive() and sys.stdout.isatty()):
        terminal.print_lines(diffs.read_overview(context.client, task.id))
        terminal.print_stderr(*views.format_next_steps(task))
        return
    with terminal.show_progress("Reading the changes"):
        diff = read_file_list(context.client, task.id)
        lines = [*diffs.format_overview(diff), *diffs.read_contents(context.client, task.id)]
    can_keep = "keep" in task.actions
    choices = ["keep", "undo", "diff", "later"] if can_keep else ["leave it", "undo", "diff"]
    choice: str | None = "diff"
    while choice in ("keep", "undo", "diff"):
        try:
            if choice == "keep":
                _keep_interactively(context, task.id)
                return
            if choice == "undo":
                review.confirm_and_undo(context, task.id, needs_confirmation=True)
                return
            if terminal.page_lines(lines):
                terminal.print_stderr([], [bold(format_status_counts(diff.files))])
        except DeclinedError:
            pass
        except Refused as error:
            if not error.conflicts:
                raise
            terminal.print_stderr(*views.format_error(error))
        terminal.print_stderr([])
        choice = prompts.prompt_choice("Keep these changes?" if can_keep else "What now?", choices)
    terminal.print_stderr(*views.format_next_steps(task))


def _keep_interactively(context: CommandContext, task_id: str) -> None:
    try:
        kept = review.keep_changes(context, task_id)
    except Refused as error:
        if not error.warnings:
            raise
        terminal.print_stderr([], *views.format_warnings(error.warnings))
        prompts.require_confirmation(
            "Keep despite these warnings?", f"Run `box keep {task_id} --confirm`."
        )
        kept = review.keep_changes(context, task_id, confirm=True)
    terminal.print_lines(review.format_outcome(context, task_id, "Kept", kept.kept))


def _keep_without_prompt(context: CommandContext, task_id: str) -> None:
    try:
        kept = review.keep_changes(context, task_id)
    except Refused as error:
        if error.warnings:
            error.add_note(f"Read `box diff {task_id}`, then run `box keep {task_id} --confirm`.")
        raise
    # With --json, the task is the only output.
    if not context.as_json:
        terminal.print_lines(
            review.format_outcome(context, task_id, "Kept", kept.kept, list_files=True)
        )
