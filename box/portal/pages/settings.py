"""Settings. Each file in `templates/settings/` is a section."""

import asyncio
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from aiohttp import web
lazy import segno

from box.api.addresses import get_external_address
from box.api.callers import Role
from box.api.injection import Injector
from box.api.routes import list_api_routes
from box.api.routes.devices import start_pairing
from box.api.routing import RequestContext, Route, Routes
from box.auth.network import NetworkSwitch
from box.auth.pairing import PairingCodes
from box.auth.tls import Tls
from box.errors import NotFound
from box.models.access import PairingCodeRequest
from box.portal.health import read_system_status
from box.portal.routing import View, make_redirect
from box.store.config import Config
from box.store.layout import Home

routes = Routes()


@routes.add("GET /settings", Role.DEVICE)
async def show_settings_page(context: RequestContext) -> View | web.Response:
    if context.is_owner:
        return make_redirect("/settings/general")
    return View("this_device.html", device=context.caller.device)


@routes.add("GET /settings/{name}", Role.OWNER)
async def show_settings_section(
    context: RequestContext, name: str, home: Home, config: Config, injector: Injector
) -> View:
    sections = await asyncio.to_thread(_find_section_templates)
    if name not in sections:
        raise NotFound("no_such_page", f"Settings has no section named {name!r}.")
    return View(
        f"settings/{sections[name]}",
        section=name,
        sections=list(sections),
        api=_make_api_reader(context, injector),
        read_system_status=partial(read_system_status, home.path),
        address=await get_external_address(context, config) if name == "notifications" else None,
    )


@routes.add("POST /pairing-code", Role.OWNER)
async def show_pairing_code(
    context: RequestContext,
    body: PairingCodeRequest,
    network: NetworkSwitch,
    codes: PairingCodes,
    tls: Tls,
    config: Config,
) -> View:
    pairing = await start_pairing(context, body, codes, tls, config)
    is_network_closed = await network.is_closed()
    qr_code = await asyncio.to_thread(_render_qr_code, pairing.link) if pairing.link else None
    return View(
        "pairing_code.html", pairing=pairing, is_network_closed=is_network_closed, qr_code=qr_code
    )


@cache
def _find_section_templates() -> dict[str, str]:
    """Map section names to file names: `20-keys.html` is the section `keys`."""
    files = sorted((Path(__file__).parents[1] / "templates/settings").glob("*.html"))
    return {file.stem.partition("-")[2]: file.name for file in files}


def _make_api_reader(context: RequestContext, injector: Injector) -> Callable[[str], Any]:
    """Return a function with which a template's thread calls a parameterless GET route."""
    loop = asyncio.get_running_loop()
    routes_by_path = {route.path: route for route in list_api_routes() if route.method == "GET"}

    async def call_route(route: Route) -> Any:
        context.require_role(route.role)
        return await injector.bind_services(route.handler)(context)

    def read_api(path: str) -> Any:
        return asyncio.run_coroutine_threadsafe(call_route(routes_by_path[path]), loop).result()

    return read_api


def _render_qr_code(text: str) -> str:
    return segno.make_qr(text, error="m").svg_inline(omitsize=True, border=4, light="#fff")
