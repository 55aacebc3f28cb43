from box.api.callers import Role
from box.api.routing import RequestContext, Routes
from box.apps.catalogue import Apps
from box.models.apps import AppInfo

routes = Routes()


@routes.add("GET /api/apps", Role.DEVICE)
async def list_apps(context: RequestContext, apps: Apps) -> list[AppInfo]:
    """List the installed apps and their tools."""
    return apps.list_apps()


@routes.add("POST /api/apps/{app_id}/enable", Role.OWNER)
async def enable_app(context: RequestContext, app_id: str, apps: Apps) -> AppInfo:
    """Make an app's tools available to tasks."""
    return await apps.set_enabled(app_id, True, context.caller.name)


@routes.add("POST /api/apps/{app_id}/disable", Role.OWNER)
async def disable_app(context: RequestContext, app_id: str, apps: Apps) -> AppInfo:
    """Remove an app's tools from all tasks, including running ones. Undo still reverses calls."""
    return await apps.set_enabled(app_id, False, context.caller.name)
