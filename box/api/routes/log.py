import asyncio
import time
from collections.abc import Callable

from aiohttp import web

from box.api.callers import Role
from box.api.routing import RequestContext, Routes
from box.errors import Invalid
from box.eventlog import lines
from box.eventlog.cursors import Cursors
from box.eventlog.log import EventLog
from box.models.base import to_json, validate_request
from box.models.events import Cursor, Event, LogQuery, StreamQuery

routes = Routes()

_KEEP_ALIVE_SECONDS = 15


@routes.add("GET /api/log", Role.DEVICE, is_large_response=True)
async def read_log(
    context: RequestContext, query: LogQuery, log: EventLog, cursors: Cursors
) -> list[Event]:
    """List events, oldest first. For the next page, set `after` to the last event's `seq`."""
    after = await _resolve_start_seq(context, query, cursors)
    page = await log.read(
        after, query.limit, task=query.task, predicate=make_visibility_predicate(context)
    )
    return await asyncio.to_thread(
        lambda: [Event.model_construct(**event) for event in page.records]
    )


@routes.add("GET /api/log/stream", Role.DEVICE, response_media_type="text/event-stream")
async def stream_log(
    context: RequestContext, query: StreamQuery, log: EventLog, cursors: Cursors
) -> web.StreamResponse:
    """Server-sent events: new ones, or all after `Last-Event-ID`, `after` or a reader's cursor."""
    if last_event_id := context.request.headers.get("Last-Event-ID"):
        query = query.model_copy(
            update={"after": validate_request({"after": last_event_id}, StreamQuery).after}
        )
    is_live_only = query.after is None and query.reader is None and query.task is None
    # A cursor can exceed the head of a log that was restored from a backup.
    after = (
        log.head.seq
        if is_live_only
        else min(await _resolve_start_seq(context, query, cursors), log.head.seq)
    )
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(context.request)
    await response.write(b"retry: 1000\n\n")
    batches = log.follow_records(
        after,
        task=query.task,
        predicate=make_visibility_predicate(context),
        idle_timeout=_KEEP_ALIVE_SECONDS,
    )
    written_at = time.monotonic()
    async for events in batches:
        if context.request.transport is None:
            break
        if events or time.monotonic() - written_at >= _KEEP_ALIVE_SECONDS:
            await response.write(await asyncio.to_thread(_encode_sse_frames, events) or b":\n\n")
            written_at = time.monotonic()
    return response


@routes.add("GET /api/log/cursors/{reader}", Role.OWNER)
async def show_cursor(context: RequestContext, reader: str, cursors: Cursors) -> Cursor:
    """Return the `seq` of the last event that `reader` has processed."""
    validate_request({"reader": reader}, StreamQuery)
    return Cursor(seq=await cursors.get(reader))


@routes.add("PUT /api/log/cursors/{reader}", Role.OWNER)
async def set_cursor(
    context: RequestContext, reader: str, body: Cursor, log: EventLog, cursors: Cursors
) -> Cursor:
    """Durably store the `seq` of the last event that `reader` has processed."""
    validate_request({"reader": reader}, StreamQuery)
    if body.seq > log.head.seq:
        raise Invalid("past_the_end", f"The log has only {log.head.seq} events.")
    await cursors.set(reader, body.seq)
    return body


async def _resolve_start_seq(context: RequestContext, query: StreamQuery, cursors: Cursors) -> int:
    after = query.after or 0
    if query.reader:
        context.require_role(Role.OWNER)
    if query.reader and query.after is None:
        after = await cursors.get(query.reader)
    return max(after, context.get_task(query.task).seq - 1) if query.task else after


def make_visibility_predicate(context: RequestContext) -> Callable[[lines.LogRecord], bool]:
    """The owner sees every event. Other devices see only the events of workspace tasks."""

    def is_task_visible(event: lines.LogRecord) -> bool:
        task = context.tasks.get(event.get("task", ""))
        return task is not None and context.can_view_task(task)

    return (lambda event: True) if context.is_owner else is_task_visible


def _encode_sse_frames(events: list[lines.LogRecord]) -> bytes:
    return b"".join(b"id: %d\ndata: %s\n\n" % (event["seq"], to_json(event)) for event in events)
