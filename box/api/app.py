"""The aiohttp application, with the origin checks, rate limit and error responses of all routes."""

import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from box.api.callers import (
    NON_LOOPBACK_HOST,
    Caller,
    Role,
    identify_caller,
    make_token_required_error,
)
from box.api.cleartext import is_remote_cleartext, redirect_to_tls
from box.api.connections import Connections
from box.api.injection import Injector
from box.api.origins import check_origin
from box.api.relays import RelayDetector
from box.api.routing import RequestContext, Route, make_json_response
from box.auth.devices import Devices
from box.auth.owner import OwnerFile
from box.auth.rate_limit import RateLimiter
from box.auth.tls import Tls
from box.errors import BoxError, DiskFull, Forbidden, Invalid, is_disk_full
from box.models.base import to_json
from box.store.settings import SettingsFile
from box.tasks.tables import TaskTable
from box.util.maintenance import WriteGate

MAX_BODY_BYTES = 4 << 20
MAX_ANONYMOUS_BODY_BYTES = 16 << 10
REQUEST_BURST = 600
REQUESTS_PER_SECOND = 50

_DEFAULT_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_HTTP_ERRORS = {
    404: ("no_such_route", "There is no such route."),
    405: ("wrong_method", "The route does not take that method."),
    413: (
        "too_large",
        f"A JSON body can be up to {MAX_BODY_BYTES >> 20} MiB, "
        f"or {MAX_ANONYMOUS_BODY_BYTES >> 10} KiB before pairing.",
    ),
}

logger = logging.getLogger(__name__)


def make_app(
    routes: Iterable[Route],
    connections: Connections,
    *,
    injector: Injector,
    settings: SettingsFile,
    tls: Tls,
    devices: Devices,
    owner: OwnerFile,
    tasks: TaskTable,
    write_gate: WriteGate,
) -> web.Application:
    get_caller = partial(identify_caller, devices=devices, owner=owner, relays=RelayDetector())
    rate_limiter = RateLimiter("requests", burst=REQUEST_BURST, per_second=REQUESTS_PER_SECOND)

    @web.middleware
    async def guard_request(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            await _check_caller_origin(request, settings.value.allowed_hosts, get_caller)
            if is_remote_cleartext(request):
                return redirect_to_tls(request, tls.certificate)
            return await handler(request)
        except ConnectionError:
            return web.Response(status=400)
        except Exception as error:
            if request.writer.output_size:
                raise  # aiohttp aborts the connection, so the client detects the truncation.
            return _make_error_response(error)

    async def dispatch_request(route: Route, request: web.Request) -> web.StreamResponse:
        caller = await get_caller(request)
        if caller.role < Role.OWNER:
            rate_limiter.consume_token(caller.source)
        with ExitStack() as stack:
            if caller.role == Role.ANONYMOUS:
                request = request.clone(client_max_size=MAX_ANONYMOUS_BODY_BYTES)
            else:
                stack.enter_context(connections.mark_active(request))
            if caller.device and request.transport:
                stack.enter_context(devices.track_request(caller.device, request.transport))
            if route.method != "GET":
                stack.enter_context(write_gate.admit_write())
            return await route.handle_request(RequestContext(request, caller, tasks), injector)

    app = web.Application(middlewares=[guard_request], client_max_size=MAX_BODY_BYTES)
    app.on_response_prepare.append(_add_headers)
    for route in routes:
        route.check_parameters(injector)
        app.router.add_route(route.method, route.path, partial(dispatch_request, route))
    return app


async def _check_caller_origin(
    request: web.Request,
    allowed_hosts: list[str],
    get_caller: Callable[[web.Request], Awaitable[Caller]],
) -> None:
    try:
        check_origin(request, allowed_hosts)
    except Forbidden as error:
        if error.code == "foreign_host":
            # An unpaired client of a relay gets 401 whatever its Host header is.
            reason = (await get_caller(request)).relay_reason
            if reason not in (None, NON_LOOPBACK_HOST):
                raise make_token_required_error(reason, str(error)) from None
        raise


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _DEFAULT_HEADERS.items():
        response.headers.setdefault(name, value)


def _make_error_response(error: Exception) -> web.Response:
    if isinstance(error, web.HTTPException):
        code, message = _HTTP_ERRORS.get(error.status, ("bad_request", error.reason))
        response = make_json_response(to_json(BoxError(code, message).body), error.status)
        if allow := error.headers.get("Allow"):
            response.headers["Allow"] = allow
        return response
    if isinstance(error, web.RequestPayloadError):
        error = Invalid("bad_body", "The body is truncated or does not match its headers.")
    if not isinstance(error, BoxError):
        if is_disk_full(error):
            error = DiskFull("The disk is full, so nothing was changed.")
        else:
            logger.error("A request failed", exc_info=error)
            error = BoxError("internal", "Internal error. The service log has the details.")
    response = make_json_response(to_json(error.body), error.status)
    if error.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if seconds := error.body.get("retryAfter"):
        response.headers["Retry-After"] = str(seconds)
    return response
