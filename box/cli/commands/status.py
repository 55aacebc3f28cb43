"""The command that summarises the box's state."""

from collections.abc import Iterator
from typing import Any

from box.cli import views
from box.cli.command import CommandContext, CommandRegistry
from box.cli.commands.approvals import format_approvals
from box.cli.commands.tasks import format_task_table
from box.cli.resolvers import list_tasks
from box.cli.text import Line, bold, dim, format_paragraph, green, plain, yellow
from box.client import models
from box.formatting.disk import describe_encryption
from box.formatting.tasks import format_spending

commands = CommandRegistry()

_MAX_LISTED = 10


@commands.register_command("status")
def show_status(context: CommandContext) -> None:
    """Show running tasks, pending approvals and changes to review."""
    unreviewed = [
        task
        for review_state in ("conflict", "pending")
        for task in list_tasks(context, review=review_state)
    ]
    status: dict[str, Any] = {
        "box": context.client.health(),
        "spending": context.client.get_spending(),
        "approvals": context.client.approvals(state="pending"),
        "running": [
            task
            for task_state in ("waiting", "running", "queued")
            for task in list_tasks(context, state=task_state)
        ],
        "toReview": [task for task in unreviewed if task["changed"]],
    }
    if context.client.identity().owner:
        status |= {
            "owner": context.client.owner().user,
            "keys": [key.name for key in context.client.vault()],
        }
        status["disk"] = context.client.disk()
    context.print_result(status, _format_status(context, status))


def _format_status(context: CommandContext, status: dict[str, Any]) -> Iterator[Line]:
    health = status["box"]
    details = f"  GurtOS {health.version} {health.edition}, on {context.client.endpoint}"
    yield [green("● "), bold(health.id), dim(details)]
    yield from views.format_field("Spent", [format_spending(status["spending"])])
    if "owner" in status:
        yield from views.format_field(
            "Owner", [status["owner"] or "None. `box owner USER` sets one."]
        )
        no_keys = "None. `box vault set ANTHROPIC_API_KEY` adds one."
        yield from views.format_field("Keys", [", ".join(status["keys"]) or no_keys])
        yield from _format_disk(status["disk"])
    if status["approvals"]:
        yield from ([], [bold("Needs you")], *format_approvals(context, status["approvals"]))
    for heading, tasks in (("Ready to review", status["toReview"]), ("Running", status["running"])):
        if tasks:
            yield from ([], [bold(heading)], *format_task_table(tasks[:_MAX_LISTED])[1:])
        if tasks[_MAX_LISTED:]:
            yield [dim(f"and {len(tasks) - _MAX_LISTED} more")]
    if not (status["toReview"] or status["running"]):
        yield from ([], [dim("Nothing is running, and nothing needs you.")])


def _format_disk(disk: models.disk.Disk) -> Iterator[Line]:
    if not disk.supported:
        return
    label, explanation, is_protected = describe_encryption(disk)
    yield from format_paragraph(
        f"{label}. {explanation}", dim("Disk       "), plain if is_protected else yellow
    )
    if disk.warning:
        yield from format_paragraph(disk.warning, " " * 11, yellow)
    yield from views.format_field("", [f"Secure Boot is {'on' if disk.secure_boot else 'off'}."])
