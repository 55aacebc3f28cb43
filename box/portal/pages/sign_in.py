from aiohttp import web

from box.api.callers import Role, set_token_cookie
from box.api.routes.devices import pair_device, revoke_caller
from box.api.routing import RequestContext, Routes, make_json_response
from box.auth.devices import Devices
from box.auth.owner import OwnerFile
from box.auth.pairing import PairingCodes
from box.models.access import PairDeviceRequest
from box.models.base import to_json
from box.portal.routing import View, build_pairing_view

routes = Routes()


@routes.add("GET /pair", Role.ANONYMOUS)
async def show_pairing_page(context: RequestContext, owner: OwnerFile, devices: Devices) -> View:
    return build_pairing_view(owner, devices)


@routes.add("POST /pair", Role.ANONYMOUS)
async def sign_in(
    context: RequestContext, body: PairDeviceRequest, codes: PairingCodes
) -> web.Response:
    """Return the token only in the HttpOnly cookie, which scripts cannot read."""
    paired = await pair_device(context, body, codes)
    response = make_json_response(to_json(paired.device))
    set_token_cookie(context.request, response, paired.token)
    return response


@routes.add("POST /sign-out", Role.DEVICE)
async def sign_out(context: RequestContext, devices: Devices) -> web.Response:
    if context.caller.device:
        await revoke_caller(context, devices)
    response = make_json_response(b"{}")
    set_token_cookie(context.request, response, None)
    return response
