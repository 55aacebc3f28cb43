"""One task's broker. The socket says who is calling, so there is no token."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from aiohttp import web
from pydantic import BaseModel

from box.errors import BoxError, NotFound, TooLarge
from box.models.base import parse_json, to_json
from box.util.http import create_quiet_server

_MAX_CONNECTIONS = 64

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Action:
    body: type[BaseModel]
    handle: Callable[[Any], Awaitable[object]]


@asynccontextmanager
async def serve_broker(
    listener: socket.socket, actions: Mapping[str, Action]
) -> AsyncIterator[None]:
    """Serve `POST <path>` for each of `actions`, until the block exits."""

    async def handle_request(request: web.BaseRequest) -> web.StreamResponse:
        try:
            action = actions.get(request.path) if request.method == "POST" else None
            if action is None:
                raise NotFound("no_such_route", f"The broker takes POST {', '.join(actions)}.")
            message = parse_json(await _read_body(request), action.body)
            status, result = 200, await _run_action(action, message)
        except BoxError as error:
            status, result = error.status, error.body
        return web.Response(status=status, body=to_json(result), content_type="application/json")

    server = create_quiet_server(handle_request)

    def create_protocol() -> asyncio.Protocol:
        return server() if len(server.connections) < _MAX_CONNECTIONS else _RejectingProtocol()

    # Not `create_unix_server`: it stats the socket's path, which was valid only during the bind.
    acceptor = await asyncio.get_running_loop().create_server(
        create_protocol, sock=listener, backlog=16
    )
    try:
        yield
    finally:
        acceptor.close()
        await server.shutdown(timeout=0.05)


async def _read_body(request: web.BaseRequest) -> bytes:
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        message = f"A message can be up to {request.client_max_size >> 20} MiB."
        raise TooLarge("too_large", message) from None


async def _run_action(action: Action, message: BaseModel) -> object:
    try:
        return await action.handle(message)
    except BoxError:
        raise
    except Exception as error:
        logger.exception("The broker failed")
        raise BoxError("internal", "The broker hit a fault. The service's log has it.") from error


class _RejectingProtocol(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()
