import platform
import socket
from functools import cache

from box import __version__
from box.api.callers import Role
from box.api.routing import RequestContext, Routes
from box.auth.owner import OwnerFile
from box.eventlog.log import EventLog
from box.models.event_types import OwnerChanged, SettingsChanged
from box.models.settings import Health, Owner, OwnerRequest, Settings
from box.store.settings import SettingsFile
from box.targets.directory.access import DirectoryAccess
from box.tasks.daily_budget import DailyBudget
from box.tasks.queue import TaskQueue

routes = Routes()


@routes.add("GET /api/health", Role.ANONYMOUS, operation_id="health")
async def get_health(context: RequestContext) -> Health:
    """Return the box's id, version and edition."""
    return Health(ok=True, id=socket.gethostname(), version=__version__, edition=_detect_edition())


@routes.add("GET /api/owner", Role.OWNER)
async def show_owner(context: RequestContext, owner: OwnerFile) -> Owner:
    """Return the owner's account name."""
    return Owner(user=owner.name)


@routes.add("PUT /api/owner", Role.OWNER)
async def set_owner(
    context: RequestContext, body: OwnerRequest, owner: OwnerFile, log: EventLog
) -> Owner:
    """Make an account of this computer the owner."""
    previous = owner.name
    await owner.set_user(body.user)
    if (user := owner.name) != previous:
        await log.append(OwnerChanged(who=context.caller.name, user=user))
    return Owner(user=user)


@routes.add("GET /api/settings", Role.OWNER)
async def show_settings(context: RequestContext, settings: SettingsFile) -> Settings:
    """Return every setting, including those that have their default value."""
    return settings.value


@routes.add("PATCH /api/settings", Role.OWNER)
async def change_settings(
    context: RequestContext,
    body: Settings,
    access: DirectoryAccess,
    settings: SettingsFile,
    log: EventLog,
    queue: TaskQueue,
    daily_budget: DailyBudget,
) -> Settings:
    """Change the settings that are present in the body."""
    changes = {name: getattr(body, name) for name in body.model_fields_set}
    if body.agent_folders:
        changes["agent_folders"] = await access.resolve_paths(body.agent_folders)
    previous = settings.value.model_dump()
    updated = await settings.update(lambda old: old.model_copy(update=changes))
    if keys := [key for key, value in updated.model_dump().items() if value != previous[key]]:
        await log.append(SettingsChanged(who=context.caller.name, keys=keys))
    queue.start_queued_tasks()
    daily_budget.notify_change()
    return updated


@cache
def _detect_edition() -> str:
    release = platform.freedesktop_os_release()
    is_gurtos = "gurtos" in (release.get("ID"), release.get("IMAGE_ID", "").partition("-")[0])
    return release.get("VARIANT_ID", "server") if is_gurtos else "standalone"
