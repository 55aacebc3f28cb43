"""Serves the API on the TCP port and on `api.sock`."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError

from box.api.app import make_app
from box.api.connections import IDLE_TIMEOUT_SECONDS, Connections
from box.api.injection import Injector
from box.api.routing import Route
from box.auth.network import NetworkSwitch
from box.auth.tls import Tls
from box.eventlog.log import EventLog
from box.linux.fs.durability import write_atomically
from box.linux.sockets import listen_unix
from box.store.layout import Home
from box.util.http import add_url_validation

# A Keep that outlasts this timeout is completed or rolled back at the next start.
_SHUTDOWN_TIMEOUT_SECONDS = 10


def _should_log_record(record: logging.LogRecord) -> bool:
    """Drop parse errors: aiohttp logs the malformed request, including any token in it."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError)


logger = logging.getLogger(__name__)
logger.addFilter(_should_log_record)


@asynccontextmanager
async def serve_api(
    listener: socket.socket,
    routes: Sequence[Route],
    *,
    injector: Injector,
    home: Home,
    log: EventLog,
    tls: Tls,
    network: NetworkSwitch,
) -> AsyncIterator[None]:
    connections = Connections(tls, network)
    runner = web.AppRunner(
        injector.bind_services(make_app)(routes, connections),
        access_log=None,
        logger=logger,
        keepalive_timeout=IDLE_TIMEOUT_SECONDS,
        shutdown_timeout=_SHUTDOWN_TIMEOUT_SECONDS,
    )
    await runner.setup()

    def create_protocol() -> web.RequestHandler:
        assert runner.server
        return add_url_validation(runner.server())

    accept_task = asyncio.create_task(connections.accept_connections(listener, create_protocol))
    unix_server = None
    try:
        unix_server = await asyncio.get_running_loop().create_server(
            create_protocol, sock=listen_unix(home.api_socket), backlog=socket.SOMAXCONN
        )
        port = listener.getsockname()[1]
        await asyncio.to_thread(write_atomically, home.api_port, b"%d\n" % port, 0o644)
        yield
    finally:
        home.api_port.unlink(missing_ok=True)
        home.api_socket.unlink(missing_ok=True)
        if unix_server:
            unix_server.close()
        accept_task.cancel()
        await asyncio.wait([accept_task])
        listener.close()
        log.stop_followers()
        await runner.cleanup()
