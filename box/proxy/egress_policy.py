"""Which hosts and addresses one task may connect to."""

import asyncio
import socket
from collections.abc import Collection, Iterable
from typing import Protocol

from box.errors import BoxError, Forbidden, Invalid
from box.linux.sockets import Address, parse_address
from box.models.hosts import HostRule, format_host_port, is_ip_address, normalize_host
from box.proxy.addresses import is_internet_address, is_own


class UpstreamUnreachableError(BoxError):
    status = 502

    def __init__(self, endpoint: str, cause: object) -> None:
        super().__init__("unreachable", f"The box could not reach {endpoint}: {cause}")


class EgressObserver(Protocol):
    async def record_allowed(self, endpoint: str) -> None: ...

    async def record_blocked(self, endpoint: str, reason: str) -> None: ...


def parse_requested_host(host: str | None) -> str:
    try:
        return normalize_host(host or "")
    except ValueError:
        message = f"Invalid host {(host or '')[:100]!r}: expected a DNS name or an IP address."
        raise Invalid("bad_host", message) from None


class EgressPolicy:
    def __init__(
        self,
        hosts: Iterable[str],
        trusted: Iterable[str],
        closed_ports: Collection[int],
        observer: EgressObserver,
    ) -> None:
        """Only an exact entry of `trusted`, which the owner wrote, allows a private address."""
        self._rules = [HostRule.parse(entry) for entry in hosts]
        self._exact_rules = [rule for rule in map(HostRule.parse, trusted) if rule.is_exact]
        self._closed_ports = closed_ports
        self._observer = observer

    async def resolve_host(self, host: str, port: int) -> list[Address]:
        """Return the allowed addresses of `host`. An unlisted `host` causes no DNS query."""
        if not any(rule.matches(host, port) for rule in self._rules):
            raise await self.block_host(host, port, "It is not on the task's list of hosts.")
        addresses = [
            address
            for address in await self._resolve_host(host, port)
            if is_internet_address(address)
            or any(
                rule.matches(name, port)
                for rule in self._exact_rules
                for name in (host, str(address))
            )
        ]
        if not addresses:
            reason = "It is a private address, which the owner must list by address or with a port."
            raise await self.block_host(host, port, reason)
        await self._observer.record_allowed(format_host_port(host, port))
        return addresses

    async def resolve_provider(self, host: str, port: int) -> list[Address]:
        """The owner chose this host, so it may be a private one."""
        addresses = await self._resolve_host(host, port)
        await self._observer.record_allowed(format_host_port(host, port))
        return addresses

    async def block_host(self, host: str, port: int, reason: str) -> Forbidden:
        """Record the blocked connection, and return the error to raise."""
        endpoint = format_host_port(host, port)
        await self._observer.record_blocked(endpoint, reason)
        return Forbidden("blocked", f"The box blocked {endpoint}. {reason}")

    async def _resolve_host(self, host: str, port: int) -> list[Address]:
        if is_ip_address(host):
            addresses = [parse_address(host)]
        else:
            loop = asyncio.get_running_loop()
            try:
                entries = await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
            except OSError as error:
                raise UpstreamUnreachableError(host, error.strerror) from None
            addresses = [parse_address(str(entry[4][0])) for entry in entries]
        if port in self._closed_ports and any(map(is_own, addresses)):
            raise await self.block_host(host, port, "That port of the box is closed to every task.")
        return addresses
