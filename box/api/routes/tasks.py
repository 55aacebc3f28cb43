import asyncio

from aiohttp import web

from box.api.callers import Role
from box.api.downloads import OCTET_STREAM, send_file
from box.api.routing import RequestContext, Routes
from box.eventlog.log import EventLog
from box.models.changes import Diff, DiffQuery, KeepRequest, Kept, Reverted, SideQuery, UndoPreview
from box.models.tasks import NewTask, Task, TaskDetail, TaskQuery
from box.tasks.history import read_task_detail
from box.tasks.queries import TaskQueries
from box.tasks.review import ReviewService
from box.tasks.state import to_public_task
from box.tasks.submission import TaskSubmitter

routes = Routes()


@routes.add("POST /api/tasks", Role.DEVICE)
async def create_task(context: RequestContext, body: NewTask, submitter: TaskSubmitter) -> Task:
    """Create a task, and respond after its snapshot. Only the owner may specify folders."""
    task = await submitter.submit_task(body, context.actor)
    return to_public_task(task)


@routes.add("GET /api/tasks", Role.DEVICE, is_large_response=True)
async def list_tasks(context: RequestContext, query: TaskQuery) -> list[Task]:
    """List tasks, newest first."""
    filters = context.build_filters(
        state=query.state, review=query.review, workspace=query.workspace
    )
    tasks = await context.tasks.find_records(
        filters, prefix=query.prefix or "", before=query.before, limit=query.limit
    )
    return await asyncio.to_thread(lambda: [to_public_task(task) for task in tasks])


@routes.add("GET /api/tasks/{task_id}", Role.DEVICE)
async def show_task(context: RequestContext, task_id: str, log: EventLog) -> TaskDetail:
    """Return a task with its steps."""
    return await read_task_detail(log, context.get_task(task_id))


@routes.add("GET /api/tasks/{task_id}/diff", Role.DEVICE)
async def show_diff(
    context: RequestContext, task_id: str, query: DiffQuery, queries: TaskQueries
) -> Diff:
    """Return the changes of a finished task."""
    return await queries.get_diff(context.get_task(task_id), query)


@routes.add(
    "GET /api/tasks/{task_id}/file",
    Role.DEVICE,
    response_media_type=OCTET_STREAM,
    operation_id="download_side",
)
async def download_changed_file(
    context: RequestContext, task_id: str, query: SideQuery, queries: TaskQueries
) -> web.StreamResponse:
    """Download a changed file as it was before or after the task."""
    file = await queries.open_changed_file(context.get_task(task_id), query)
    return await send_file(context.request, file, query.path)


@routes.add("POST /api/tasks/{task_id}/keep", Role.OWNER, operation_id="keep")
async def keep_task(
    context: RequestContext, task_id: str, body: KeepRequest, reviews: ReviewService
) -> Kept:
    """Apply a folder task's changes, or the chosen ones, to the real folders."""
    return Kept(kept=await reviews.keep(task_id, body, context.actor))


@routes.add("POST /api/tasks/{task_id}/unkeep", Role.OWNER, operation_id="unkeep")
async def unkeep_task(context: RequestContext, task_id: str, reviews: ReviewService) -> Reverted:
    """Revert kept changes in the real folders."""
    return Reverted(reverted=await reviews.unkeep(task_id, context.actor))


@routes.add("GET /api/tasks/{task_id}/undo", Role.DEVICE)
async def preview_undo(context: RequestContext, task_id: str, queries: TaskQueries) -> UndoPreview:
    """Preview the effect of Undo on the workspace view or the real folders."""
    return await queries.preview_undo(context.get_task(task_id))


@routes.add("POST /api/tasks/{task_id}/undo", Role.DEVICE, operation_id="undo")
async def undo_task(context: RequestContext, task_id: str, reviews: ReviewService) -> Task:
    """Stop a task and revert its changes. Idempotent."""
    return to_public_task(await reviews.undo(context.get_task(task_id).id, context.actor))
