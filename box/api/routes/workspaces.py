import asyncio
from contextlib import aclosing
from typing import BinaryIO

from aiohttp import web

from box.api.callers import Role
from box.api.downloads import OCTET_STREAM, send_chunks, send_file
from box.api.routing import RequestContext, Routes
from box.api.upload_form import CHUNK_BYTES, iter_form_files
from box.linux.fs.tree import closing_fd
from box.models.base import validate_request
from box.models.tasks import Task
from box.models.workspaces import (
    FileEntry,
    PathQuery,
    UploadQuery,
    Workspace,
    WorkspaceDetail,
    WorkspaceNameQuery,
)
from box.targets.directory.aliases import AliasStore
from box.targets.workspace import browsing
from box.targets.workspace.registry import WorkspaceRegistry
from box.targets.workspace.target import WorkspaceTarget
from box.tasks.state import to_public_task
from box.tasks.uploads import Files, UploadService

routes = Routes()


@routes.add("GET /api/workspaces", Role.DEVICE)
async def list_workspaces(
    context: RequestContext, workspaces: WorkspaceRegistry, links: AliasStore
) -> list[Workspace]:
    """List workspaces, sorted by name. The owner also sees the aliases of real folders."""
    aliases = links.all if context.is_owner else {}
    results = [
        Workspace(name=name, layer_count=len(workspace.layers))
        for name, workspace in workspaces.all.items()
    ]
    results += [
        Workspace(name=name, layer_count=0, roots=link.roots) for name, link in aliases.items()
    ]
    return sorted(results, key=lambda workspace: workspace.name)


@routes.add("GET /api/workspaces/{name}", Role.DEVICE, is_large_response=True)
async def show_workspace(
    context: RequestContext, name: str, links: AliasStore, workspaces: WorkspaceRegistry
) -> WorkspaceDetail:
    """Return a workspace with its finished tasks."""
    link = links.all.get(name) if context.is_owner else None
    if link is None:
        name = workspaces.get(name).name
    done_tasks = await context.tasks.find_records(
        {"workspace": [name], "state": ["done"]}, limit=1000
    )
    layers = [
        to_public_task(task) for task in sorted(done_tasks, key=lambda task: -(task.ended_seq or 0))
    ]
    layer_count, roots = (0, link.roots) if link else (len(layers), None)
    return WorkspaceDetail(name=name, layer_count=layer_count, roots=roots, layers=layers)


@routes.add("GET /api/workspaces/{name}/files", Role.DEVICE)
async def list_files(
    context: RequestContext,
    name: str,
    query: PathQuery,
    workspaces: WorkspaceRegistry,
    target: WorkspaceTarget,
) -> list[FileEntry]:
    """List the directory `path` of the workspace's view."""
    view = workspaces.get(name).view
    async with target.pin_layers(name):
        return await asyncio.to_thread(browsing.list_directory, view, query.path)


@routes.add("GET /api/workspaces/{name}/file", Role.DEVICE, response_media_type=OCTET_STREAM)
async def download_file(
    context: RequestContext,
    name: str,
    query: PathQuery,
    workspaces: WorkspaceRegistry,
    target: WorkspaceTarget,
) -> web.StreamResponse:
    """Download the file `path` of the workspace's view."""
    file = await open_workspace_file(name, query.path, workspaces, target)
    return await send_file(context.request, file, query.path)


@routes.add("GET /api/workspaces/{name}/archive", Role.DEVICE, response_media_type=OCTET_STREAM)
async def download_archive(
    context: RequestContext,
    name: str,
    query: PathQuery,
    workspaces: WorkspaceRegistry,
    target: WorkspaceTarget,
) -> web.StreamResponse:
    """Download the directory `path` of the workspace's view as a `.tar.gz`."""
    view = workspaces.get(name).view
    async with target.pin_layers(name):
        with closing_fd(
            await asyncio.to_thread(browsing.open_view_directory, view, query.path)
        ) as directory_fd:
            async with aclosing(browsing.stream_archive(directory_fd)) as chunks:
                return await send_chunks(context.request, chunks, f"{query.path or name}.tar.gz")


@routes.add("PUT /api/workspaces/{name}/file", Role.DEVICE, request_media_type=OCTET_STREAM)
async def upload_file(
    context: RequestContext, name: str, query: UploadQuery, uploads: UploadService
) -> Task:
    """Write the body to `path`, as a layer that can be undone."""

    async def iter_files() -> Files:
        yield query.path, context.request.content.iter_chunked(CHUNK_BYTES)

    return await _upload_layer(context, name, iter_files(), query, uploads)


@routes.add(
    "POST /api/workspaces/{name}/files", Role.DEVICE, request_media_type="multipart/form-data"
)
async def upload_files(
    context: RequestContext, name: str, query: UploadQuery, uploads: UploadService
) -> Task:
    """Write a form's files into the directory `path`, as one layer that can be undone."""
    return await _upload_layer(
        context, name, iter_form_files(context.request, query.path), query, uploads
    )


async def open_workspace_file(
    name: str, path: str, workspaces: WorkspaceRegistry, target: WorkspaceTarget
) -> BinaryIO:
    view = workspaces.get(name).view
    async with target.pin_layers(name):
        return await asyncio.to_thread(browsing.open_file, view, path)


async def _upload_layer(
    context: RequestContext, name: str, files: Files, query: UploadQuery, uploads: UploadService
) -> Task:
    name = validate_request({"name": name}, WorkspaceNameQuery).name
    return to_public_task(await uploads.upload_files(name, files, query.title, context.caller.name))
