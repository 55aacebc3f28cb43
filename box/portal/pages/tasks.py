import asyncio
import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from box.api.callers import Role
from box.api.routing import RequestContext, Routes
from box.auth.owner import OwnerFile
from box.eventlog.index.table import Filters
from box.linux.accounts import impersonate_account
from box.models.base import Model, Seq
from box.models.paths import DirectoryPath
from box.models.tasks import ACTIVE_STATES
from box.portal.routing import View
from box.store.settings import SettingsFile
from box.targets.directory.access import DirectoryAccess
from box.targets.directory.rules import DirectoryRules, resolve_user_path
from box.targets.workspace.registry import WorkspaceRegistry
from box.tasks.launch.registry import get_configured_agents
from box.tasks.state import KEEPABLE_FILTERS
from box.vault.file import Vault

routes = Routes()

_TASKS_PER_PAGE = 50
_MAX_SUBDIRECTORIES = 500
_FILTERS: dict[str, Filters] = {
    "all": {},
    "active": {"state": ACTIVE_STATES},
    "review": KEEPABLE_FILTERS,
    "done": {"state": ["done"]},
    "failed": {"state": ["failed"]},
    "undone": {"state": ["undone"]},
}


class TaskListQuery(Model):
    show: Literal["all", "active", "review", "done", "failed", "undone"] = "all"
    before: Seq | None = None


class NewTaskQuery(Model):
    workspace: str = "home"


class DirectoryQuery(Model):
    path: DirectoryPath


@routes.add("GET /tasks", Role.DEVICE)
async def show_task_list(context: RequestContext, query: TaskListQuery, owner: OwnerFile) -> View:
    filters = {**_FILTERS[query.show], **context.build_filters()}
    records = await context.tasks.find_records(
        filters, before=query.before, limit=_TASKS_PER_PAGE + 1
    )
    tasks = records[:_TASKS_PER_PAGE]
    return View(
        "tasks.html",
        query=query,
        tasks=tasks,
        older=tasks[-1].seq if len(records) > len(tasks) else None,
        can_use_directories=await _can_use_directories(context, owner),
    )


@routes.add("GET /tasks/new", Role.DEVICE)
async def show_new_task_page(
    context: RequestContext,
    query: NewTaskQuery,
    access: DirectoryAccess,
    workspaces: WorkspaceRegistry,
    settings: SettingsFile,
    owner: OwnerFile,
    vault: Vault,
) -> View:
    directories = None
    if await _can_use_directories(context, owner):
        directories = await asyncio.to_thread(_list_top_directories, await access.get_rules())
    return View(
        "new_task.html",
        workspace=query.workspace,
        workspaces=sorted({"home", *workspaces.all}),
        directories=directories,
        settings=settings.value if context.is_owner else None,
        configured_agents=await read_configured_agents(vault) if context.is_owner else None,
    )


@routes.add("GET /folders", Role.OWNER)
async def show_subdirectories(
    context: RequestContext, query: DirectoryQuery, access: DirectoryAccess
) -> View:
    rules = await access.get_rules()

    def list_allowed_subdirectories() -> list[Path]:
        directory = resolve_user_path(query.path, rules.owner)
        rules.check_directory(directory)
        return _list_subdirectories(directory, rules)

    return View("folders.html", directories=await asyncio.to_thread(list_allowed_subdirectories))


async def read_configured_agents(vault: Vault) -> list[str]:
    """Return the agents whose provider has a key in `vault`."""
    return get_configured_agents(await asyncio.to_thread(vault.read))


async def _can_use_directories(context: RequestContext, owner: OwnerFile) -> bool:
    return context.is_owner and await owner.get_account() is not None


def _list_top_directories(rules: DirectoryRules) -> list[Path]:
    return list(map(Path, rules.allowed_directories)) or _list_subdirectories(
        Path(rules.owner.home), rules
    )


def _list_subdirectories(directory: Path, rules: DirectoryRules) -> list[Path]:
    names: list[str] = []
    with suppress(OSError), impersonate_account(rules.owner), os.scandir(directory) as entries:
        names = [e.name for e in entries if e.name[0] != "." and e.is_dir(follow_symlinks=False)]
    return [directory / name for name in sorted(names, key=str.casefold)[:_MAX_SUBDIRECTORIES]]
