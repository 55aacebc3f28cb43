"""CONNECT tunnels between a task and a host on its allowlist."""

import asyncio
import os
import socket
from http import HTTPStatus
from urllib.parse import urlsplit

import aiohappyeyeballs

from box.errors import BoxError, Invalid
from box.linux.sockets import Address
from box.models.base import to_json
from box.models.hosts import format_host_port
from box.proxy.client import CONNECT_TIMEOUT_SECONDS, get_address_family
from box.proxy.egress_policy import EgressPolicy, UpstreamUnreachableError, parse_requested_host
from box.util.asyncio import wait_until_readable

CONNECTION_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_MAX_HEADER_BYTES = 16 << 10
_CHUNK_BYTES = 256 << 10


async def is_connect_request(client: socket.socket) -> bool:
    """Wait for the first bytes of `client`, and inspect them without consuming them."""
    await wait_until_readable(client.fileno())
    return b"CONNECT ".startswith(client.recv(8, socket.MSG_PEEK))


async def read_connect_target(client: socket.socket) -> tuple[str, int, bytes]:
    """Return the host, the port, and any bytes that followed the request headers."""
    received = b""
    while b"\r\n\r\n" not in received and len(received) < _MAX_HEADER_BYTES:
        if not (chunk := await asyncio.get_running_loop().sock_recv(client, _MAX_HEADER_BYTES)):
            raise ConnectionResetError
        received += chunk
    try:
        head, early_data = received.split(b"\r\n\r\n", 1)
        authority = head.split()[1].decode()
        target = urlsplit(f"//{authority}")
        if target.netloc != authority or target.port == 0:
            raise ValueError
    except ValueError, IndexError:
        raise Invalid("bad_request", "CONNECT takes host:port.") from None
    return parse_requested_host(target.hostname), target.port or 443, early_data


async def run_tunnel(
    client: socket.socket, host: str, port: int, early_data: bytes, policy: EgressPolicy
) -> None:
    loop = asyncio.get_running_loop()
    with await _connect_upstream(host, await policy.resolve_host(host, port), port) as remote:
        for peer in (client, remote):
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await loop.sock_sendall(client, CONNECTION_ESTABLISHED)
        await loop.sock_sendall(remote, early_data)
        try:
            async with asyncio.TaskGroup() as copy_tasks:
                copy_tasks.create_task(_copy_stream(client, remote))
                copy_tasks.create_task(_copy_stream(remote, client))
        except* OSError:
            pass


def encode_error_response(error: BoxError) -> bytes:
    body, status = to_json(error.body) + b"\n", HTTPStatus(error.status)
    head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode() + body


async def _connect_upstream(host: str, addresses: list[Address], port: int) -> socket.socket:
    address_infos = [
        (get_address_family(a), socket.SOCK_STREAM, 0, "", (str(a), port)) for a in addresses
    ]
    try:
        async with asyncio.timeout(CONNECT_TIMEOUT_SECONDS):
            return await aiohappyeyeballs.start_connection(address_infos, happy_eyeballs_delay=0.25)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else "it did not respond"
        raise UpstreamUnreachableError(format_host_port(host, port), f"{cause}.") from None


async def _copy_stream(source: socket.socket, sink: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    while chunk := await loop.sock_recv(source, _CHUNK_BYTES):
        await loop.sock_sendall(sink, chunk)
        await asyncio.sleep(0)  # Neither call yields while its socket is ready.
    sink.shutdown(socket.SHUT_WR)
