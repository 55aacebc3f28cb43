"""Reading a task's steps, network use and tool calls back from the log."""

from collections.abc import Collection

from box.eventlog.log import EventLog
from box.formatting import format_dollars
from box.models.event_types import (
    HostAllowed,
    HostBlocked,
    LogEvent,
    TaskStepped,
    ToolCalled,
    ToolReturned,
    ToolReversed,
    parse_event,
)
from box.models.hosts import BlockedHost
from box.models.records import TaskRecord
from box.models.tasks import Step, TaskDetail, ToolCall
from box.tasks.state import to_public_task

_TOOL_EVENT_TYPES = ("tool.call", "tool.result")
_DETAIL_EVENT_TYPES = ("task.step", "net.allowed", "net.blocked", *_TOOL_EVENT_TYPES)
_PAGE_SIZE = 10_000


async def read_task_detail(log: EventLog, task: TaskRecord) -> TaskDetail:
    events = await _read_events(log, task, _DETAIL_EVENT_TYPES, task.seq, task.ended_seq)
    calls = await _build_tool_calls(log, task, events)
    reached = [event.host for event in events if isinstance(event, HostAllowed)]
    irreversible = [
        *(call.summary or f"A call of {call.tool}." for call in calls if call.undo == "cannot"),
        *(f"Whatever the task sent to {host}." for host in reached),
    ]
    if task.cost_cents:
        cost = format_dollars(task.cost_cents) if task.cost_cents >= 1 else "Under a cent"
        irreversible.append(f"{cost} spent on model calls.")
    return TaskDetail.model_construct(
        **dict(to_public_task(task)),
        steps=[Step(at=e.at, text=e.text) for e in events if isinstance(e, TaskStepped)],
        reached=reached,
        blocked=[BlockedHost.model_validate(dict(e)) for e in events if isinstance(e, HostBlocked)],
        tool_calls=calls,
        cannot_recall=irreversible,
    )


async def read_tool_calls(log: EventLog, task: TaskRecord) -> list[ToolCall]:
    events = await _read_events(log, task, _TOOL_EVENT_TYPES, task.seq, task.ended_seq)
    return await _build_tool_calls(log, task, events)


async def _build_tool_calls(
    log: EventLog, task: TaskRecord, events: list[LogEvent]
) -> list[ToolCall]:
    is_reversible = any(isinstance(e, ToolCalled) and e.undo == "reverses" for e in events)
    if task.state == "undone" and is_reversible:
        events = events + await _read_events(
            log, task, ["tool.reversed"], task.ended_seq or 0, None
        )
    calls: dict[str, ToolCall] = {}
    for event in events:
        match event:
            case ToolCalled():
                calls[event.call] = ToolCall(
                    id=event.call, at=event.at, tool=event.tool, input=event.input, undo=event.undo
                )
            case ToolReturned():
                state = "done" if event.ok else "failed"
                update = {"state": state, "summary": event.summary, "undo": event.undo}
                calls[event.call] = calls[event.call].model_copy(update=update)
            case ToolReversed():
                update = {"state": "reversed", "reversal": event.summary}
                calls[event.call] = calls[event.call].model_copy(update=update)
    return list(calls.values())


async def _read_events(
    log: EventLog, task: TaskRecord, types: Collection[str], after: int, until: int | None
) -> list[LogEvent]:
    events: list[LogEvent] = []
    last_seq = min(until or log.head.seq, log.head.seq)
    while after < last_seq:
        page = await log.read(
            after, _PAGE_SIZE, task=task.id, until=last_seq, predicate=lambda r: r["type"] in types
        )
        events += filter(None, map(parse_event, page.records))
        after = page.last_seq
    return events
