from box.api.callers import Role
from box.api.routes.workspaces import list_workspaces, show_workspace
from box.api.routing import RequestContext, Routes
from box.eventlog.log import EventLog
from box.portal.paging import Pagination
from box.portal.routing import PageQuery, View
from box.targets.directory.aliases import AliasStore
from box.targets.workspace.registry import WorkspaceRegistry
from box.tasks.history import read_task_detail
from box.tasks.queries import TaskQueries

routes = Routes()

_LAYERS_PER_PAGE = 30
_MAX_PREVIEW_PATHS = 100


class HistoryQuery(PageQuery):
    workspace: str | None = None
    layer: str | None = None


@routes.add("GET /history", Role.DEVICE)
async def show_history_page(
    context: RequestContext,
    query: HistoryQuery,
    log: EventLog,
    queries: TaskQueries,
    workspaces: WorkspaceRegistry,
    links: AliasStore,
) -> View:
    entries = sorted(
        await list_workspaces(context, workspaces, links), key=lambda entry: entry.name != "home"
    )
    name = query.workspace or next((entry.name for entry in entries), None)
    workspace = await show_workspace(context, name, links, workspaces) if name else None
    layers = workspace.layers if workspace else []
    task = next((context.get_task(layer.id) for layer in layers if layer.id == query.layer), None)
    return View(
        "history.html",
        workspaces=entries,
        workspace=workspace,
        layers=Pagination(layers, query.page, _LAYERS_PER_PAGE),
        task=task,
        detail=task and await read_task_detail(log, task),
        preview=task and await queries.preview_undo(task, _MAX_PREVIEW_PATHS),
        max_preview_paths=_MAX_PREVIEW_PATHS,
    )
