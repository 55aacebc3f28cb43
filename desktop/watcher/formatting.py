"""Builds the top bar's labels, the menus of Files and the notifications from `WatcherState`."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple
from unicodedata import east_asian_width

from box.formatting import escape_single_line, format_count, format_time
from box.formatting.tasks import format_approval_heading, get_task_status
from box.models.events import Event
from box.models.tasks import Approval, Task
from box.models.update import Update
from desktop.watcher.state import MAX_APPROVAL_NOTIFICATIONS, WatcherState, is_open_task

MAX_MENU_TASKS = 5
_MAX_TITLE_WIDTH = 40
# With the task's title, this many columns fit in the six lines that GNOME Shell shows.
MAX_QUESTION_WIDTH = 200

type AppArguments = tuple[str, ...]
"""Command-line arguments for `gurtos-app`."""
type MenuItem = tuple[str, AppArguments]

ALERTS = {
    "backup.started": ("A backup is being made", "It holds your keys. Started"),
    "backup.restored": ("A backup was restored", "It replaced your tasks and keys. Restored"),
    "reset.asked": ("A factory reset is beginning", "It erases all of your files. Started"),
}


class Notification(NamedTuple):
    heading: str
    """Never untrusted text, since the lock screen parses it as markup."""
    text: str
    """An agent's text always comes last, so that it cannot be mistaken for GurtOS's."""
    app_arguments: AppArguments = ()
    approval_id: str | None = None
    is_complete: bool = True


def format_activity_label(state: WatcherState) -> str:
    if state.status == "offline":
        return "Not connected"
    if running_count := sum(task.state in ("running", "waiting") for task in state.tasks.values()):
        return f"{running_count} running"
    review_count = sum("keep" in task.actions for task in state.tasks.values())
    return f"{review_count} to review" if review_count else ""


def format_approval_label(state: WatcherState) -> str:
    count = len(state.approvals) if state.status == "owner" else 0
    return f"{count} need{'s' if count == 1 else ''} you" if count else ""


def build_menus(tasks: Iterable[Task]) -> dict[str, list[MenuItem]]:
    """Return menu items by directory: tasks that await review first, then newest first."""
    ranked = sorted(
        filter(is_open_task, tasks), key=lambda task: ("keep" not in task.actions, -task.seq)
    )
    by_directory: defaultdict[str, list[Task]] = defaultdict(list)
    for task in ranked:
        for directory in (task.roots or {}).values():
            by_directory[directory].append(task)
    return {
        directory: _build_menu(directory_tasks[:MAX_MENU_TASKS])
        for directory, directory_tasks in by_directory.items()
    }


def _build_menu(tasks: list[Task]) -> list[MenuItem]:
    items: list[MenuItem] = []
    title_counts = Counter(map(_format_title, tasks))
    for task in tasks:
        title = _format_title(task)
        if title_counts[title] > 1:
            title += f" ({format_time(task.created_at, '%b %-d, %H:%M:%S')})"
        if "keep" in task.actions:
            items.append((f"Keep Changes: {title}", ("--keep", task.id)))
        items.append((f"Undo Task: {title.removesuffix('…')}…", ("--undo", task.id)))
    return items


def build_notifications(state: WatcherState) -> list[Notification]:
    """Return the notifications to show: one approval per task, so no task displaces the others."""
    newest_first = sorted(state.approvals, key=lambda approval: -approval.seq)
    oldest_by_task = {
        approval.task: approval for approval in newest_first if approval.task in state.tasks
    }
    approvals = reversed(list(oldest_by_task.values())[:MAX_APPROVAL_NOTIFICATIONS])
    finished_tasks = (state.tasks[task_id] for task_id in state.finished_task_ids)
    return [
        *(
            _build_approval_notification(approval, state.tasks[approval.task])
            for approval in approvals
        ),
        *map(_build_finished_notification, finished_tasks),
        *_build_update_notifications(state.update),
        *map(_build_alert_notification, state.alerts.values()),
    ]


def _build_approval_notification(approval: Approval, task: Task) -> Notification:
    question = _collapse_whitespace(approval.question)
    truncated = _truncate_to_width(question, MAX_QUESTION_WIDTH)
    text = f"{_format_title(task)}: “{truncated}”"
    app_arguments = ("--task", task.id)
    return Notification(
        format_approval_heading(approval), text, app_arguments, approval.id, truncated == question
    )


def _build_finished_notification(task: Task) -> Notification:
    changes = format_count(task.changed, "change") if task.changed else "no changes"
    heading = "Failed" if task.state == "failed" else f"{get_task_status(task).label} · {changes}"
    return Notification(heading, _format_title(task), ("--task", task.id))


def _build_update_notifications(update: Update | None) -> list[Notification]:
    if update is None or update.progress or update.restarting or not update.summary:
        return []
    return [
        Notification("GurtOS update", escape_single_line(update.summary), ("--settings", "updates"))
    ]


def _build_alert_notification(event: Event) -> Notification:
    heading, description = ALERTS[event.type]
    text = f"{description} at {format_time(event.at)} by {_collapse_whitespace(event.who or '')}"
    return Notification(heading, text, ("--settings", "devices"))


def _format_title(task: Task) -> str:
    return _truncate_to_width(_collapse_whitespace(task.title), _MAX_TITLE_WIDTH)


def _collapse_whitespace(text: str) -> str:
    return escape_single_line(" ".join(text.split()))


def _truncate_to_width(text: str, max_width: int) -> str:
    end_columns = list(
        accumulate(2 if east_asian_width(character) in "WF" else 1 for character in text)
    )
    fits = not end_columns or end_columns[-1] <= max_width
    return text if fits else f"{text[: bisect_left(end_columns, max_width)].rstrip()}…"
