import asyncio
import os

from aiohttp import web

from box.api.callers import Role
from box.api.routing import RequestContext, Routes
from box.errors import NotFound
from box.portal.assets import MEDIA_TYPES, get_assets_version, load_assets
from box.portal.pages.tasks import read_configured_agents
from box.portal.routing import View, make_redirect
from box.setup.progress import SetupFile
from box.tasks.daily_budget import DailyBudget
from box.updates.service import Updater
from box.vault.file import Vault

routes = Routes()

_RECENT_TASK_COUNT = 5


@routes.add("GET /", Role.DEVICE)
async def show_home_page(
    context: RequestContext,
    setup: SetupFile,
    updater: Updater,
    daily_budget: DailyBudget,
    vault: Vault,
) -> View | web.Response:
    recent_tasks = await context.tasks.find_records(
        context.build_filters(), limit=_RECENT_TASK_COUNT
    )
    if context.is_owner and not setup.value.done and not recent_tasks:
        return make_redirect("/setup")
    update_notice = await updater.get_summary() if context.is_owner else None
    # The desktop app or the command may have added a key, and the other steps are optional.
    needs_setup = context.is_owner and not (setup.value.done or await read_configured_agents(vault))
    spending = daily_budget.get_spending()
    return View(
        "home.html",
        recent_tasks=recent_tasks,
        needs_setup=needs_setup,
        update_notice=update_notice,
        spending=spending,
    )


@routes.add("GET /needs-you", Role.DEVICE)
async def show_pending_page(context: RequestContext) -> View:
    return View("needs_you.html")


@routes.add("GET /static/{version}/{name}", Role.ANONYMOUS)
async def serve_asset(context: RequestContext, version: str, name: str) -> web.Response:
    if version != await asyncio.to_thread(get_assets_version) or name not in load_assets():
        raise NotFound("no_such_page", "The portal has no such file.")
    return web.Response(
        body=load_assets()[name],
        content_type=MEDIA_TYPES[os.path.splitext(name)[1]],
        charset="utf-8",
        headers={"Cache-Control": "max-age=31536000, immutable"},
    )


@routes.add("GET /{unknown_path:(?!api/).+}", Role.DEVICE)
async def show_not_found_page(context: RequestContext, unknown_path: str) -> View:
    raise NotFound("no_such_page", "The portal has no page at this address.")
