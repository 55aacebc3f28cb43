from box.api.callers import Role
from box.api.routes.log import make_visibility_predicate
from box.api.routing import RequestContext, Routes
from box.eventlog.lines import LogRecord
from box.eventlog.log import EventLog
from box.models.base import Model, Seq
from box.portal.routing import View

routes = Routes()

_EVENTS_PER_PAGE = 100
# Bounds the scan for a device that can view few events. The page then links to older ones.
_MAX_SCANNED_EVENTS = 5000


class LogQuery(Model):
    before: Seq | None = None
    task: str | None = None


@routes.add("GET /log", Role.DEVICE)
async def show_log_page(context: RequestContext, query: LogQuery, log: EventLog) -> View:
    task = context.get_task(query.task) if query.task else None
    first_seq = task.seq - 1 if task else 0
    last_seq = min(log.head.seq, query.before - 1 if query.before else log.head.seq)
    min_seq = first_seq if task else max(0, last_seq - _MAX_SCANNED_EVENTS)
    events: list[LogRecord] = []
    window_size = _EVENTS_PER_PAGE
    while last_seq > min_seq and len(events) < _EVENTS_PER_PAGE:
        start = max(min_seq, last_seq - window_size)
        events += reversed(await _read_visible_events(context, start, last_seq, query.task, log))
        last_seq, window_size = start, window_size * 2
    if len(events) > _EVENTS_PER_PAGE:
        last_seq = events[_EVENTS_PER_PAGE]["seq"]
        del events[_EVENTS_PER_PAGE:]
    task_ids = {event["task"] for event in events if "task" in event}
    return View(
        "log.html",
        events=events,
        tasks={task_id: context.tasks.get(task_id) for task_id in task_ids},
        task=task,
        before=query.before,
        older=last_seq + 1 if last_seq > first_seq else None,
    )


async def _read_visible_events(
    context: RequestContext, after: int, until: int, task: str | None, log: EventLog
) -> list[LogRecord]:
    predicate = make_visibility_predicate(context)
    events: list[LogRecord] = []
    while after < until:
        page = await log.read(after, until - after, task=task, until=until, predicate=predicate)
        after, events = page.last_seq, events + page.records
    return events
