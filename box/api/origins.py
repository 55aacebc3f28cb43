"""Host and Origin checks, which block cross-site requests and DNS rebinding."""

import ipaddress
import re
import socket
from collections.abc import Iterable

from aiohttp import web

from box.errors import Forbidden
from box.linux.sockets import parse_address

_HOST = re.compile(r"(?:\[(?P<address>[\w:.%-]+)\]|(?P<name>[\w.-]+))(?::\d{1,5})?", re.ASCII)


def get_host_header(request: web.Request) -> str:
    return request.headers.get("Host", "localhost").lower()


def is_tls(request: web.Request) -> bool:
    """Unlike `request.secure`, this ignores an `https://` in the request line."""
    return request.protocol.ssl_context is not None


def check_origin(request: web.Request, allowed_hosts: Iterable[str]) -> None:
    host = get_host_header(request)
    # Any other DNS name could be rebound to the box's address.
    if not is_own_host(host, allowed_hosts, by_unix_socket=not request.remote):
        message = f"{host!r} is not a name of this box. Add it to allowedHosts in the settings."
        raise Forbidden("foreign_host", message)
    origin = request.headers.get("Origin")
    is_cross_site = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    is_navigation = (
        request.method == "GET"
        and request.headers.get("Sec-Fetch-Dest") == "document"
        and not request.path.startswith("/api/")
    )
    # Plain HTTP may have come through a reverse proxy that speaks TLS, but never the reverse.
    own_origins = [f"https://{host}"] if is_tls(request) else [f"https://{host}", f"http://{host}"]
    is_foreign_origin = origin is not None and origin.lower() not in own_origins
    if is_foreign_origin or (is_cross_site and not is_navigation):
        raise Forbidden("foreign_origin", "A web page from another site cannot use this box.")


def is_own_host(host: str, allowed_hosts: Iterable[str], *, by_unix_socket: bool = False) -> bool:
    name = _extract_hostname(host) if _HOST.fullmatch(host) else ""
    try:
        ipaddress.ip_address(name)
    except ValueError:
        hostname = socket.gethostname().lower()
        names = {"localhost", hostname, f"{hostname}.local", *map(_extract_hostname, allowed_hosts)}
        return bool(name) and (name in names or (by_unix_socket and name == "box"))
    return True


def has_loopback_host(request: web.Request) -> bool:
    name = _extract_hostname(get_host_header(request))
    try:
        address = parse_address(name)
    except ValueError:
        return name == "localhost" or (name == "box" and not request.remote)
    return address.is_loopback or address.is_unspecified


def _extract_hostname(host: str) -> str:
    match = _HOST.fullmatch(host.strip().lower().rpartition("://")[2].removesuffix("/"))
    return (match["address"] or match["name"]).removesuffix(".") if match else ""
