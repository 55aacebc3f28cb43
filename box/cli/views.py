"""Formats tasks, approvals and errors for the terminal."""

from collections.abc import Iterator, Sequence

from box import formatting
from box.cli.text import Line, blue, bold, dim, format_paragraph, green, red, yellow
from box.client import Refused, models
from box.errors import BoxError
from box.formatting.review import KEEP_UNCONFIRMED, WARNINGS_HEADING
from box.formatting.tasks import get_display_status, list_reversible_calls

_WORKERS_WITHOUT_MODEL = ("script", "upload")
_TONE_STYLES = {"plain": dim, "blue": blue, "amber": yellow, "green": green, "red": red}


def format_status(state: str, review: str | None, changed: int) -> str:
    status = get_display_status(state, review, changed)
    return _TONE_STYLES[status.tone](status.label.lower())


def format_heading(task: models.tasks.Task) -> list[Line]:
    details = [task.id, formatting.format_target(task.workspace, task.roots), task.worker]
    if task.worker not in _WORKERS_WITHOUT_MODEL:
        details.append(f"budget {formatting.format_dollars(task.budget_cents)}")
    return [[bold(task.title)], [dim(" · ".join(details))]]


def format_cost(task: models.tasks.Task, cents: float) -> str:
    is_free = task.worker in _WORKERS_WITHOUT_MODEL and not cents
    return (
        ""
        if is_free
        else f"{formatting.format_dollars(cents)} of {formatting.format_dollars(task.budget_cents)}"
    )


def format_result(task: models.tasks.Task) -> Iterator[Line]:
    cost = dim(f" · {formatting.format_dollars(task.cost_cents)}" if task.cost_cents else "")
    yield {
        "done": [green("✓ Done"), cost],
        "failed": [red("✗ Failed"), cost],
    }.get(task.state, [dim("Undone"), cost])
    for text in filter(None, (task.summary, task.error)):
        yield from format_paragraph(text, "  ")


def format_approval(text: str, cost_cents: float) -> list[Line]:
    cost = [[f"  Cost: {formatting.format_dollars(cost_cents)}"]] if cost_cents else []
    return [*format_paragraph(text, yellow("? "), bold), *cost]


def format_hint(*commands: str) -> Line:
    return [dim("Next: " + "  ·  ".join(f"box {command}" for command in commands))]


def format_next_steps(task: models.tasks.TaskDetail) -> list[Line]:
    if task.active:
        commands = ["watch", *task.actions]
    elif task.changed:
        commands = ["diff", *task.actions]
    else:
        commands = task.actions if list_reversible_calls(task) else []
    return [format_hint(*(f"{command} {task.id}" for command in commands))] if commands else []


def format_field(label: str, values: Sequence[str | None]) -> Iterator[Line]:
    for index, value in enumerate(filter(None, values)):
        yield from format_paragraph(value, dim(f"{'' if index else label:<11}"))


def format_warnings(warnings: Sequence[models.changes.ChangeWarning]) -> Iterator[Line]:
    if warnings:
        yield [bold(WARNINGS_HEADING)]
    for warning in warnings:
        yield [yellow("  ! "), yellow(warning.path)]
        yield from format_paragraph(formatting.escape_single_line(warning.reason), "    ")


def format_error(error: BoxError) -> list[Line]:
    # The service's message quotes the warnings, which are listed in full below.
    message = KEEP_UNCONFIRMED if error.code == "confirmation_required" else str(error)
    lines = format_paragraph(message, style=red)
    if isinstance(error, Refused):
        lines += [[red("  ! "), path] for path in error.conflicts]
        lines += format_warnings(error.warnings)
    return lines + [[note] for note in getattr(error, "__notes__", ())]
