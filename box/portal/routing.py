"""Routes that render their responses and errors as HTML pages."""

import asyncio
from typing import Any, NamedTuple

from aiohttp import web
from pydantic import Field

from box.api.callers import Role, get_request_token, set_token_cookie
from box.api.injection import Injector
from box.api.routing import RequestContext, Route
from box.auth.devices import Devices
from box.auth.owner import OwnerFile
from box.errors import BoxError, Unauthenticated
from box.eventlog.log import EventLog
from box.models.base import Model
from box.models.paths import RelativePath
from box.portal.attention import PendingItems, find_pending_items
from box.store.settings import SettingsFile
from box.tasks.tables import ApprovalTable
lazy from box.portal.rendering import render_template

_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _CONTENT_SECURITY_POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
}


class View:
    """A template's name and its variables."""

    def __init__(self, template: str, /, **values: Any) -> None:
        self.template = template
        self.values = values


class Layout(NamedTuple):
    """The variables of the layout that every page shares."""

    name: str
    is_owner: bool
    pending: PendingItems
    seq: int
    """The page reflects at least the events up to this `seq`."""


class PageQuery(Model):
    """Unlike `Query`, this ignores unknown keys, which other programs append to links."""

    page: int = Field(1, ge=1, le=10**9)


class PathPageQuery(PageQuery):
    path: RelativePath = ""


class PageRoute(Route):
    async def handle_request(
        self, context: RequestContext, injector: Injector
    ) -> web.StreamResponse:
        return await injector.bind_services(self._render_page)(context)

    async def _render_page(
        self, context: RequestContext, injector: Injector, log: EventLog
    ) -> web.StreamResponse:
        seq, render_response = log.head.seq, injector.bind_services(_render_response)
        try:
            result: View | web.StreamResponse = await self.call_handler(context, injector)
            if isinstance(result, View):
                return await render_response(context, result, seq)
            return result
        except BoxError as error:
            if self.method != "GET":
                raise
            if not isinstance(error, Unauthenticated):
                error_view = View("error.html", error=error)
                return await render_response(context, error_view, seq, error.status)
        pairing_view = injector.bind_services(build_pairing_view)()
        response = await render_response(context, pairing_view, seq, Unauthenticated.status)
        response.headers["WWW-Authenticate"] = "Bearer"
        if get_request_token(context.request):
            # An invalid cookie would lock out even the local owner, who needs no token.
            set_token_cookie(context.request, response, None)
        return response


def build_pairing_view(owner: OwnerFile, devices: Devices) -> View:
    is_claimed = owner.name or any(device.owner for device in devices.all)
    return View("pair.html", is_claimed=bool(is_claimed))


def make_redirect(path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": path})


async def _render_response(
    context: RequestContext,
    view: View,
    seq: int,
    status: int = 200,
    *,
    settings: SettingsFile,
    approval_table: ApprovalTable,
) -> web.Response:
    name = settings.value.name if context.is_owner else None
    pending = PendingItems([], [])
    if context.caller.role >= Role.DEVICE:
        pending = await find_pending_items(context, approval_table)
    layout = Layout(name or "GurtOS", context.is_owner, pending, seq)
    body = await asyncio.to_thread(_render_view, view, layout)
    return web.Response(
        status=status, body=body, content_type="text/html", charset="utf-8", headers=_HEADERS
    )


def _render_view(view: View, layout: Layout) -> bytes:
    # The first call imports Jinja, so it belongs on a worker thread.
    return render_template(view.template, layout=layout, **view.values)
