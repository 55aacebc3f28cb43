"""The command that prints the event log."""

import json
import sys
from collections import deque
from collections.abc import Iterator

from box import formatting
from box.cli import terminal
from box.cli.command import CommandContext, CommandRegistry, declare_argument, declare_flag
from box.cli.exits import UsageError
from box.cli.resolvers import TASK_ARGUMENT, resolve_task_id
from box.cli.text import Line, cyan, dim, truncate_line, yellow
from box.client import Client, models

commands = CommandRegistry()

_ENVELOPE_KEYS = {"seq", "at", "type", "task", "prev", "run", "transaction"}
_UNLABELLED_KEYS = ("title", "state", "text", "question", "result", "tool", "host")


@commands.register_command(
    "log",
    declare_argument(
        "--task", metavar="ID", completer=TASK_ARGUMENT.completer, help="only this task's events"
    ),
    declare_argument(
        "-n", "--limit", metavar="N", type=int, default=40, help="the last N events; default: 40"
    ),
    declare_argument(
        "--after", metavar="SEQ", type=int, help="all events after this sequence number"
    ),
    declare_flag("-f", "--follow", help="keep printing new events"),
)
def show_log(
    context: CommandContext, task: str | None, limit: int, after: int | None, follow: bool
) -> None:
    """Show the event log.

    With --json, each event is one line.
    """
    if limit < 0:
        raise UsageError(f"--limit cannot be negative: {limit}.")
    task = None if task is None else resolve_task_id(context, task)
    last_seq = context.client.last_seq() if after is None else after
    history = (
        _read_last_events(context.client, task, last_seq, limit)
        if after is None
        else _read_events_after(context.client, task, after)
    )
    for event in history:
        context.print_result(event, [_format_event(event)])
        last_seq = max(last_seq, event.seq)
    if follow:
        for event in context.client.events(
            after=last_seq, task=task, on_connection=_report_disconnect
        ):
            context.print_result(event, [_format_event(event)])


def _read_events_after(
    client: Client, task: str | None, after: int
) -> Iterator[models.events.Event]:
    while page := client.log(after=after, task=task):
        yield from page
        after = page[-1].seq


def _read_last_events(
    client: Client, task: str | None, last_seq: int, limit: int
) -> Iterator[models.events.Event]:
    """Return the last `limit` visible events, widening the window if some are hidden."""
    window = last_seq if task else limit
    while True:
        events = deque(
            _read_events_after(client, task, max(last_seq - window, 0)), min(limit, sys.maxsize)
        )
        if len(events) == limit or window >= last_seq:
            return iter(events)
        window *= 8


def _report_disconnect(connected: bool) -> None:
    if not connected:
        terminal.print_stderr([yellow("Lost the box. Waiting for it to come back.")])


def _format_event(event: models.events.Event) -> Line:
    fields = {
        key: value
        for key, value in event.model_dump().items()
        if key not in _ENVELOPE_KEYS and value is not None
    }
    values = [str(fields.pop(key)) for key in _UNLABELLED_KEYS if key in fields]
    pairs = (f"{key}={_abbreviate_value(value)}" for key, value in fields.items())
    timestamp = formatting.format_time(event.at, "%b %d %H:%M:%S")
    line: Line = [
        dim(f"{event.seq:>5}  {timestamp}  {event.task or '':<10}  "),
        cyan(f"{event.type:<17} "),
        "".join(f"{text} " for text in values),
        dim(" ".join(pairs)),
    ]
    return (
        truncate_line(line, terminal.get_size(sys.stdout).columns) if sys.stdout.isatty() else line
    )


def _abbreviate_value(value: object) -> str:
    if isinstance(value, list):
        return f"[{len(value)}]"
    is_word = isinstance(value, str) and value.isalnum()
    return str(value) if is_word else json.dumps(value, ensure_ascii=False)
