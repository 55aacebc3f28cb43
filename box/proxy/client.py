"""HTTP requests that connect only to addresses that have just been checked."""

import os
import socket
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from box.linux.sockets import Address
from box.models.hosts import format_host_port, is_ip_address
from box.proxy.egress_policy import UpstreamUnreachableError, parse_requested_host

CONNECT_TIMEOUT_SECONDS = 30
_READ_TIMEOUT_SECONDS = 900

Resolve = Callable[[str, int], Awaitable[list[Address]]]


def get_address_family(address: Address) -> socket.AddressFamily:
    return socket.AF_INET if address.version == 4 else socket.AF_INET6


class UpstreamClient:
    def __init__(self, resolve: Resolve) -> None:
        self._resolve = resolve

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        trace = aiohttp.TraceConfig()
        trace.on_request_headers_sent.append(_notify_headers_sent)
        return aiohttp.ClientSession(
            trace_configs=[trace],
            connector=aiohttp.TCPConnector(resolver=_Resolver(self._resolve), use_dns_cache=False),
            timeout=aiohttp.ClientTimeout(
                sock_connect=CONNECT_TIMEOUT_SECONDS, sock_read=_READ_TIMEOUT_SECONDS
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        )

    async def send_request(
        self,
        method: str,
        url: URL,
        headers: Any,
        body: Any,
        on_headers_sent: Callable[[], None] | None = None,
    ) -> aiohttp.ClientResponse:
        """Return once the response headers have arrived. Redirects are not followed."""
        host, port = parse_requested_host(url.raw_host), url.port or 0
        if is_ip_address(host):  # aiohttp asks its resolver only about names
            await self._resolve(host, port)
        try:
            return await self._session.request(
                method,
                url.with_host(host),
                headers=headers,
                data=body,
                allow_redirects=False,
                trace_request_ctx={"on_headers_sent": on_headers_sent},
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise UpstreamUnreachableError(
                format_host_port(host, port), _describe_error(error)
            ) from error

    async def close(self) -> None:
        if "_session" in vars(self):
            await self._session.close()


async def _notify_headers_sent(session: object, context: Any, request: object) -> None:
    if callback := context.trace_request_ctx["on_headers_sent"]:
        callback()


def _describe_error(error: Exception) -> str:
    """Return a short cause. aiohttp's own message can include the URL and its password."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        reason = getattr(error.certificate_error, "verify_message", "")
        return f"its certificate is not valid ({reason})."
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake failed."
    if isinstance(error, OSError) and error.errno:
        return f"{os.strerror(error.errno)}."
    return "it did not respond."


class _Resolver(AbstractResolver):
    def __init__(self, resolve: Resolve) -> None:
        self._resolve = resolve

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=str(address),
                port=port,
                family=get_address_family(address),
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in await self._resolve(host, port)
        ]

    async def close(self) -> None:
        pass
