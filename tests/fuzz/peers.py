"""Socket helpers that exchange raw bytes."""

import asyncio
import socket
from contextlib import suppress


def create_preloaded_socket_pair(data):
    """Return connected (client, peer) sockets. `peer` has sent `data` followed by EOF."""
    client, peer = socket.socketpair()
    with suppress(BlockingIOError):
        peer.send(data, socket.MSG_DONTWAIT)
    peer.shutdown(socket.SHUT_WR)
    # The peer never reads, so a blocking send of a long request would not return.
    client.setblocking(False)
    return client, peer


async def send_raw_request(request, family, address):
    """Send `request` and read until EOF. `request` must make the server close the connection."""
    loop, response = asyncio.get_running_loop(), b""
    with socket.socket(family) as connection, suppress(ConnectionError):
        connection.setblocking(False)
        await loop.sock_connect(connection, address)
        with suppress(ConnectionError):
            await loop.sock_sendall(connection, request)
        while chunk := await loop.sock_recv(connection, 1 << 16):
            response += chunk
    return response
