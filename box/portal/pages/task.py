from typing import Literal

from aiohttp import web

from box.api.callers import Role
from box.api.downloads import send_file
from box.api.routing import RequestContext, Routes
from box.auth.owner import OwnerFile
from box.eventlog.log import EventLog
from box.formatting.tasks import list_reversible_calls
from box.models.changes import SideQuery
from box.models.tasks import TaskDetail
from box.portal.diffs import build_changes_view, build_file_view
from box.portal.previews import get_preview_media_type
from box.portal.routing import PageQuery, View
from box.tasks.history import read_task_detail
from box.tasks.queries import TaskQueries

routes = Routes()


class FileQuery(PageQuery):
    path: str = ""


class TaskQuery(PageQuery):
    refused: Literal["keep", "undo"] | None = None


@routes.add("GET /tasks/{task_id}", Role.DEVICE)
async def show_task_page(
    context: RequestContext,
    task_id: str,
    query: TaskQuery,
    queries: TaskQueries,
    log: EventLog,
    owner: OwnerFile,
) -> View:
    task = context.get_task(task_id)

    changes = None
    if not task.active:
        changes = await queries.map_diff(task, lambda diff: build_changes_view(diff, query.page))
    detail = await read_task_detail(log, task)
    account = await owner.get_account() if task.is_folder_task else None
    refused = query.refused or ("keep" if task.review == "conflict" else None)
    return View(
        "task.html",
        task=detail,
        home=account and account.home,
        changes=changes,
        refused=refused,
        should_offer_undo=_should_offer_undo(detail),
    )


@routes.add("GET /tasks/{task_id}/change", Role.DEVICE)
async def show_change_page(
    context: RequestContext, task_id: str, query: FileQuery, queries: TaskQueries
) -> View:
    task = context.get_task(task_id)
    view = await queries.map_diff(task, lambda diff: build_file_view(diff, query.path, query.page))
    return View("change.html", task=task, view=view)


@routes.add("GET /tasks/{task_id}/preview", Role.DEVICE)
async def preview_changed_file(
    context: RequestContext, task_id: str, query: SideQuery, queries: TaskQueries
) -> web.StreamResponse:
    file = await queries.open_changed_file(context.get_task(task_id), query)
    return await send_file(context.request, file, query.path, get_preview_media_type(query.path))


def _should_offer_undo(task: TaskDetail) -> bool:
    has_effect = task.changed or task.cost_cents or list_reversible_calls(task)
    return "undo" in task.actions and not task.active and bool(has_effect)
