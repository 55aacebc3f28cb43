"""The TCP listener, which serves HTTP and TLS on one port and limits idle connections."""

import asyncio
import logging
import os
import socket
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple
from weakref import WeakSet

from aiohttp import web

from box.auth.network import NetworkSwitch
from box.auth.tls import Tls
from box.linux.sockets import find_client_socket, parse_address
from box.util.asyncio import wait_until_readable

MAX_IDLE_CONNECTIONS = 256
HANDSHAKE_TIMEOUT_SECONDS = 10
IDLE_TIMEOUT_SECONDS = 60

_SEND_TIMEOUT_SECONDS = 300
_TLS_HANDSHAKE = b"\x16"

logger = logging.getLogger(__name__)


class Peer(NamedTuple):
    """The client end of a connection."""

    address: str | None
    """None for a local client."""
    uid: int | None = None
    inode: int | None = None
    """The inode of the client's TCP socket."""

    @classmethod
    def from_endpoints(cls, remote: tuple[str, int], local: tuple[str, int]) -> Peer:
        address = parse_address(remote[0])
        if not address.is_loopback:
            return cls(str(address))
        client = find_client_socket(remote, local)
        return cls(None, client.uid, client.inode) if client else cls(None)

    @property
    def source(self) -> str:
        """The key for rate limits. It is the uid if local, since loopback has many addresses."""
        return self.address or f"account {self.uid}"


class Connections:
    """Tracks idle connections: those with no authenticated request in progress.

    Above `MAX_IDLE_CONNECTIONS`, the source with the most idle connections loses its oldest.
    Rejecting new connections instead would let an anonymous client lock the owner out.
    """

    def __init__(self, tls: Tls, network: NetworkSwitch) -> None:
        self._tls, self._network = tls, network
        self._remote_sockets: WeakSet[socket.socket] = WeakSet()
        network.on_close = self._close_remote_connections
        self._idle_sockets: dict[int, tuple[socket.socket, str]] = {}

    async def accept_connections(
        self, listener: socket.socket, protocol_factory: Callable[[], asyncio.Protocol]
    ) -> None:
        """Serve connections from `listener` until cancelled."""
        listener.setblocking(False)
        listener.listen(socket.SOMAXCONN)
        async with asyncio.TaskGroup() as task_group:
            while True:
                try:
                    sock, remote = await asyncio.get_running_loop().sock_accept(listener)
                except OSError as error:
                    logger.warning("Cannot accept a connection: %s", os.strerror(error.errno or 0))
                    await asyncio.sleep(0.1)
                else:
                    task_group.create_task(self._open_connection(sock, remote, protocol_factory))
                    await asyncio.sleep(0)  # `sock_accept` does not yield while others are waiting

    @contextmanager
    def mark_active(self, request: web.Request) -> Iterator[None]:
        sock = request.get_extra_info("socket")
        entry = self._idle_sockets.pop(sock.fileno(), None) if sock else None
        try:
            yield
        finally:
            if entry and entry[0].fileno() >= 0:
                self._mark_idle(*entry)

    async def _open_connection(
        self,
        sock: socket.socket,
        remote: tuple[str, int],
        protocol_factory: Callable[[], asyncio.Protocol],
    ) -> None:
        """Never raises, because an exception would cancel the accept loop's task group."""
        serve = partial(asyncio.get_running_loop().connect_accepted_socket, protocol_factory, sock)
        try:
            if await self._detect_tls(sock, remote):
                await serve(
                    ssl=self._tls.context,
                    ssl_handshake_timeout=HANDSHAKE_TIMEOUT_SECONDS,
                    ssl_shutdown_timeout=_SEND_TIMEOUT_SECONDS,
                )
            else:
                await serve()
        except OSError:
            pass  # The client disconnected, timed out or rejected the certificate.
        except Exception:
            logger.exception("A connection failed")

    async def _detect_tls(self, sock: socket.socket, remote: tuple[str, int]) -> bool:
        try:
            peer = Peer.from_endpoints(remote, sock.getsockname())
            if peer.uid != 0:
                self._mark_idle(sock, peer.source)
            if peer.address:
                self._remote_sockets.add(sock)
                # The firewall does this too, but it may be stopped.
                if await self._network.is_closed():
                    raise ConnectionRefusedError
                sock.setsockopt(
                    socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _SEND_TIMEOUT_SECONDS * 1000
                )
            timeout = HANDSHAKE_TIMEOUT_SECONDS if peer.address else IDLE_TIMEOUT_SECONDS
            return await _peek_first_byte(sock, timeout) == _TLS_HANDSHAKE
        except BaseException:
            sock.close()  # No transport owns the socket yet.
            raise

    def _close_remote_connections(self) -> None:
        for sock in self._remote_sockets:
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def _mark_idle(self, sock: socket.socket, source: str) -> None:
        self._idle_sockets.pop(sock.fileno(), None)
        self._idle_sockets[sock.fileno()] = sock, source
        if len(self._idle_sockets) > MAX_IDLE_CONNECTIONS:
            self._idle_sockets = {
                fd: entry for fd, entry in self._idle_sockets.items() if entry[0].fileno() >= 0
            }
        if len(self._idle_sockets) > MAX_IDLE_CONNECTIONS:
            [(top_source, _)] = Counter(
                source for _, source in self._idle_sockets.values()
            ).most_common(1)
            oldest = next(
                fd for fd, (_, source) in self._idle_sockets.items() if source == top_source
            )
            with suppress(OSError):
                self._idle_sockets.pop(oldest)[0].shutdown(socket.SHUT_RDWR)


async def _peek_first_byte(sock: socket.socket, timeout_seconds: float) -> bytes:
    async with asyncio.timeout(timeout_seconds):
        await wait_until_readable(sock.fileno())
    return sock.recv(1, socket.MSG_PEEK)
