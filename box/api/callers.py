"""Authentication of a request's caller."""

from dataclasses import dataclass
from enum import IntEnum

from aiohttp import web

from box.api.connections import Peer
from box.api.origins import get_host_header, has_loopback_host, is_tls
from box.api.relays import RelayDetector
from box.auth.devices import Devices
from box.auth.owner import OwnerFile
from box.errors import Unauthenticated
from box.models.access import Device

NON_LOOPBACK_HOST = "its Host is not localhost or a loopback address"

_COOKIE_MAX_AGE_SECONDS = 400 * 86_400  # Browsers cap Max-Age at 400 days.


class Role(IntEnum):
    ANONYMOUS = 0
    DEVICE = 1
    OWNER = 2


@dataclass(frozen=True)
class Caller:
    role: Role
    name: str
    """The `who` of the caller's log events."""
    source: str
    """The key for rate limits."""
    device: Device | None = None
    relay_reason: str | None = None
    """Why a connection of root or the owner needs a token."""


async def identify_caller(
    request: web.Request, devices: Devices, owner: OwnerFile, relays: RelayDetector
) -> Caller:
    """Identify the caller by its token if it sends one, and otherwise by its local account."""
    token = get_request_token(request)
    device = None if token is None else devices.find_by_token(token)
    if device and not device.revoked:
        role = Role.OWNER if device.owner else Role.DEVICE
        # The id prevents a device name from impersonating another caller in the log.
        return Caller(role, f"{device.name} ({device.id})", device.id, device)
    peer = _get_peer(request)
    if token is not None or peer.uid is None:
        return Caller(Role.ANONYMOUS, "nobody", peer.source)
    result = await relays.inspect_request(request, peer, owner.name)
    if not result.is_trusted_account:
        return Caller(Role.ANONYMOUS, "nobody", peer.source)
    if result.relay_reason or not has_loopback_host(request):
        reason = result.relay_reason or NON_LOOPBACK_HOST
        return Caller(Role.ANONYMOUS, "nobody", peer.source, relay_reason=reason)
    return Caller(Role.OWNER, "owner", peer.source)


def make_token_required_error(relay_reason: str | None, note: str = "") -> Unauthenticated:
    cause = "Only root and the owner, on the box itself, need no token."
    if relay_reason:
        cause = f"This request may be forwarded, so it needs a token: {relay_reason}."
    return Unauthenticated(
        "unauthenticated",
        f"{cause} Get a code from `box pair` or the box's screen, and trade it for a token at "
        f"POST /api/pair. {note}".rstrip(),
    )


def get_request_token(request: web.Request) -> str | None:
    if (header := request.headers.get("Authorization")) is None:
        return request.cookies.get(_get_cookie_name(request))
    scheme, _, token = header.strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def set_token_cookie(request: web.Request, response: web.StreamResponse, token: str | None) -> None:
    """Set the cookie to `token`, or expire it if `token` is None."""
    response.set_cookie(
        _get_cookie_name(request),
        token or "",
        max_age=_COOKIE_MAX_AGE_SECONDS if token else 0,
        httponly=True,
        samesite="Strict",
        secure=is_tls(request),
    )


def _get_cookie_name(request: web.Request) -> str:
    """The name includes the port, because browsers share cookies between a host's ports."""
    port = get_host_header(request).rpartition(":")[2]
    return f"{'__Host-' if is_tls(request) else ''}box-token-{port if port.isdecimal() else 0}"


def _get_peer(request: web.Request) -> Peer:
    remote, local = request.get_extra_info("peername"), request.get_extra_info("sockname")
    if isinstance(local, str):
        return Peer(None, 0)  # only root can open api.sock
    return Peer.from_endpoints(remote, local) if remote and local else Peer(None)
