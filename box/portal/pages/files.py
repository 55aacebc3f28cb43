from aiohttp import web

from box.api.callers import Role
from box.api.downloads import send_file
from box.api.routes.workspaces import list_files, open_workspace_file
from box.api.routing import RequestContext, Routes
from box.models.paths import WorkspaceName
from box.models.workspaces import PathQuery
from box.portal.paging import Pagination
from box.portal.previews import get_preview_media_type
from box.portal.routing import PathPageQuery, View
from box.targets.workspace.registry import WorkspaceRegistry
from box.targets.workspace.target import WorkspaceTarget

routes = Routes()

_FILES_PER_PAGE = 100


class FilesQuery(PathPageQuery):
    workspace: WorkspaceName | None = None


@routes.add("GET /files", Role.DEVICE)
async def show_files_page(
    context: RequestContext,
    query: FilesQuery,
    workspaces: WorkspaceRegistry,
    target: WorkspaceTarget,
) -> View:
    """A nonexistent workspace is shown as empty, because the first upload creates it."""
    existing_names = sorted(workspaces.all, key=lambda name: (name != "home", name))
    name = query.workspace or next(iter(existing_names), "home")
    entries = []
    if name in existing_names or query.path:
        entries = await list_files(context, name, PathQuery(path=query.path), workspaces, target)
    entries.sort(key=lambda entry: (entry.kind != "folder", entry.name.casefold()))
    return View(
        "files.html",
        workspaces=existing_names if name in existing_names else [*existing_names, name],
        workspace=name,
        path=query.path,
        entries=Pagination(entries, query.page, _FILES_PER_PAGE),
    )


@routes.add("GET /files/{name}/preview", Role.DEVICE)
async def preview_file(
    context: RequestContext,
    name: str,
    query: PathQuery,
    workspaces: WorkspaceRegistry,
    target: WorkspaceTarget,
) -> web.StreamResponse:
    file = await open_workspace_file(name, query.path, workspaces, target)
    return await send_file(context.request, file, query.path, get_preview_media_type(query.path))
