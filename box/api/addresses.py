"""The URL at which other devices reach the box."""

import asyncio
import json
import os
from typing import Any
from urllib.parse import urlsplit

from box.api.origins import get_host_header
from box.api.routing import RequestContext
from box.linux.processes import run_program
from box.linux.sockets import parse_address
from box.models.hosts import format_host_port, is_ip_address
from box.store.config import Config
from box.store.layout import Home


async def get_external_address(context: RequestContext, config: Config) -> str | None:
    """Return None if the box has no reachable address or the lookup fails."""

    def read_address() -> str | None:
        port = int(Home(config.home).api_port.read_text())
        return build_external_url(get_host_header(context.request), config.listen, port)

    try:
        return await asyncio.to_thread(read_address)
    except OSError:
        return None


def build_external_url(host: str, listen: str, port: int) -> str | None:
    """Return the box's URL for other devices, or None. Blocks.

    `host` is the request's Host header, which may name a forwarded port or a proxy.
    """
    name = urlsplit(f"//{host}").hostname or ""
    if not (
        parse_address(name).is_loopback if is_ip_address(name) else name in ("localhost", "box")
    ):
        return f"https://{host}"
    listen_address = parse_address(listen)
    address = _find_primary_address() if listen_address.is_unspecified else listen
    if listen_address.is_loopback or address is None:
        return None
    return f"https://{format_host_port(address, port)}"


def _find_primary_address() -> str | None:
    """Prefer the default route's interface, because a container bridge has an address too."""
    routes = _run_ip_command("route", "list", "default")
    default_interfaces = {
        hop.get("dev") for route in routes for hop in route.get("nexthops", [route])
    }
    links = _run_ip_command("-4", "address", "show", "scope", "global")
    links = [link for link in links if link.get("operstate") not in ("DOWN", "LOWERLAYERDOWN")]
    links.sort(key=lambda link: link.get("ifname") not in default_interfaces)
    addresses = (info.get("local") for link in links for info in link.get("addr_info", []))
    return next(filter(None, addresses), None)


def _run_ip_command(*arguments: str) -> Any:
    # `ip` does not escape control characters or invalid UTF-8 in interface names and labels.
    return json.loads(os.fsdecode(run_program("ip", "-json", *arguments)), strict=False)
