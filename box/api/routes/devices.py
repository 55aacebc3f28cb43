from datetime import UTC, datetime, timedelta

from box.api.addresses import get_external_address
from box.api.callers import Role
from box.api.routing import RequestContext, Routes
from box.auth.devices import Devices
from box.auth.pairing import CODE_LIFETIME_SECONDS, PairingCodes, PairingGrant
from box.auth.tls import Tls
from box.errors import Conflict
from box.models.access import (
    Device,
    Identity,
    PairDeviceRequest,
    Paired,
    PairingCode,
    PairingCodeRequest,
)
from box.store.config import Config

routes = Routes()


@routes.add("POST /api/pair/start", Role.OWNER)
async def start_pairing(
    context: RequestContext, body: PairingCodeRequest, codes: PairingCodes, tls: Tls, config: Config
) -> PairingCode:
    """Create a code that pairs one device within ten minutes. Earlier codes remain valid."""
    issuer = context.caller.device
    invitation = PairingGrant(body.owner, context.caller.name, issuer.id if issuer else None)
    expires_at = datetime.now(UTC) + timedelta(seconds=CODE_LIFETIME_SECONDS)
    return PairingCode(
        code=await codes.issue_code(invitation),
        owner=body.owner,
        expires_at=f"{expires_at:%Y-%m-%dT%H:%M:%S}.000Z",
        expires_in=CODE_LIFETIME_SECONDS,
        fingerprint=tls.certificate.fingerprint,
        pin=tls.certificate.pin,
        address=await get_external_address(context, config),
    )


@routes.add("POST /api/pair", Role.ANONYMOUS, operation_id="pair")
async def pair_device(
    context: RequestContext, body: PairDeviceRequest, codes: PairingCodes
) -> Paired:
    """Exchange a pairing code for a token."""
    return await codes.redeem_code(body.code, body.name, context.caller.source)


@routes.add("GET /api/me", Role.DEVICE)
async def show_caller(context: RequestContext) -> Identity:
    """Return the caller's identity."""
    return Identity(owner=context.is_owner, device=context.caller.device)


@routes.add("DELETE /api/me", Role.DEVICE)
async def revoke_caller(context: RequestContext, devices: Devices) -> Device:
    """Sign out: revoke the token that this request presents."""
    if context.caller.device is None:
        raise Conflict("no_token", "This request presents no token, so there is none to revoke.")
    return await revoke_device(context, context.caller.device.id, devices)


@routes.add("GET /api/devices", Role.OWNER)
async def list_devices(context: RequestContext, devices: Devices) -> list[Device]:
    """List paired devices, oldest first, including revoked ones."""
    return devices.all


@routes.add("DELETE /api/devices/{device_id}", Role.OWNER)
async def revoke_device(context: RequestContext, device_id: str, devices: Devices) -> Device:
    """Revoke a device's token and pairing codes, and close its open streams and transfers."""
    return await devices.revoke_device(device_id, context.caller.name)
