"""UI text for tasks and approvals."""

import re
from typing import TYPE_CHECKING, NamedTuple

from box.formatting import escape_single_line, format_dollars

if TYPE_CHECKING:
    from box.models.settings import Spending
    from box.models.tasks import Approval, Task, TaskDetail

AGENTS = {
    "agent": "Built-in agent",
    "claude": "Claude Code",
    "droid": "Droid",
    "script": "Shell script",
    "upload": "Upload",
}
_APPROVAL_LABELS = {
    "question": "The agent asks",
    "budget": "Budget reached",
    "tool": "An app needs your OK",
}
DOINGS = {"queued": "Waiting for its turn", "running": "Working", "waiting": "Waiting for you"}


class Status(NamedTuple):
    label: str
    tone: str
    icon: str


_STATUSES = {
    "queued": Status("Queued", "plain", "clock"),
    "running": Status("Running", "blue", "spinner"),
    "waiting": Status("Needs you", "amber", "bell"),
    "done": Status("Done", "green", "check"),
    "failed": Status("Failed", "red", "warning"),
    "undone": Status("Undone", "plain", "undo"),
    "pending": Status("Ready to review", "blue", "eye"),
    "kept": Status("Kept", "green", "check"),
    "conflict": Status("Conflict", "amber", "warning"),
}


def get_task_status(task: Task) -> Status:
    return get_display_status(task.state, task.review, task.changed)


def get_display_status(state: str, review: str | None, change_count: int) -> Status:
    """Return the display status. An unknown `state`, from a newer service, is its own label."""
    key = review if state == "done" and change_count and review else state
    return _STATUSES.get(key) or Status(key, "plain", "clock")


def format_target_name(task: Task) -> str:
    """Format the names of the task's directories, or of its workspace."""
    return escape_single_line(", ".join(task.roots or [task.workspace]))


def format_approval_kind(approval: Approval) -> str:
    return "Daily budget reached" if approval.daily else _APPROVAL_LABELS[approval.kind]


def format_spending(spending: Spending) -> str:
    spent, limit = format_dollars(spending.spent_cents), format_dollars(spending.limit_cents)
    text = f"{spent} of {limit} in the last 24 hours"
    if spending.limit_cents > spending.daily_budget_cents:
        text += f" (raised from {format_dollars(spending.daily_budget_cents)})"
    return text


def format_approval_heading(approval: Approval) -> str:
    return format_approval_kind(approval) + (
        f" · {format_dollars(approval.cost_cents)}" if approval.cost_cents else ""
    )


def is_tool_step(text: str) -> bool:
    """Return whether the step `text` has the form of a tool call, `name: arguments`."""
    return re.match(r"[A-Za-z_]+: ", text) is not None


def describe_undo_effect(task: Task) -> str:
    if task.active:
        return "The agent stops now, and its changes are thrown away."
    if "unkeep" in task.actions:
        return "Its changes come back out of your folder, and are thrown away."
    if task.roots:
        return "Its changes are thrown away. Your folder never received them."
    if task.state == "done":
        return "Its changes come out of the workspace. Other tasks keep theirs."
    return "Its changes are thrown away. The workspace never received them."


def list_reversible_calls(task: TaskDetail) -> list[str]:
    """Return the summaries of the reversible tool calls that are not yet reversed."""
    calls = (call for call in task.tool_calls if call.undo == "reverses")
    return [call.summary or call.tool for call in calls if call.state != "reversed"]
