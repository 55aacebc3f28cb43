"""One task's proxy. Its socket is in the task's network namespace, which identifies the caller."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from aiohttp import web
from yarl import URL

from box.errors import BoxError, Forbidden, Invalid, TooMany
from box.models.base import to_json
from box.providers.base import Provider
from box.providers.registry import FACTORY
from box.proxy.client import UpstreamClient
from box.proxy.egress_policy import EgressPolicy
from box.proxy.forward import forward_request
from box.proxy.model_gateway import BudgetGuard, ModelGateway
from box.proxy.relay import create_relay_context
from box.proxy.tunnel import (
    CONNECTION_ESTABLISHED,
    encode_error_response,
    is_connect_request,
    read_connect_target,
    run_tunnel,
)
from box.store.layout import Home
from box.util.asyncio import BackgroundTasks
from box.util.http import create_quiet_server
from box.vault.cache import VaultCache

MAX_CONNECTIONS = 128

logger = logging.getLogger(__name__)


class TaskProxy:
    def __init__(
        self,
        home: Home,
        provider: Provider,
        vault: VaultCache,
        policy: EgressPolicy,
        budget: BudgetGuard,
    ) -> None:
        self._home = home
        self._provider = provider
        self._policy = policy
        self._gateway = ModelGateway(provider, vault, policy, budget)
        self._client = UpstreamClient(policy.resolve_host)
        self._servers: dict[str | None, web.Server] = {}
        self._connection_handlers = BackgroundTasks()

    @asynccontextmanager
    async def serve_listener(self, listener: socket.socket) -> AsyncIterator[None]:
        """On exit, close `listener` and settle the charge of every model call."""
        loop = asyncio.get_running_loop()
        self._own_port = listener.getsockname()[1]
        listener.setblocking(False)
        loop.add_reader(listener, self._accept_connection, listener)
        try:
            yield
        finally:
            loop.remove_reader(listener)
            listener.close()
            self._connection_handlers.cancel()
            await self._connection_handlers.wait()
            for server in self._servers.values():
                await server.shutdown(timeout=0.01)
            await self._gateway.close()
            await self._client.close()

    def _accept_connection(self, listener: socket.socket) -> None:
        with suppress(OSError):
            client, _ = listener.accept()
            client.setblocking(False)
            connections = sum(len(server.connections) for server in self._servers.values())
            if connections + len(self._connection_handlers) >= MAX_CONNECTIONS:
                message = f"A task can hold {MAX_CONNECTIONS} connections at once."
                with client:
                    client.send(encode_error_response(TooMany("too_many_connections", message)))
                return
            self._connection_handlers.start(self._serve_connection(client))

    async def _serve_connection(self, client: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        with client, suppress(OSError):
            try:
                if not await is_connect_request(client):
                    await loop.connect_accepted_socket(self._get_http_server(None), client.dup())
                    return
                host, port, early_data = await read_connect_target(client)
                if self._provider is FACTORY and host in FACTORY.hosts and port == 443:
                    tls = await asyncio.to_thread(create_relay_context, self._home, FACTORY.hosts)
                    await loop.sock_sendall(client, CONNECTION_ESTABLISHED)
                    await loop.connect_accepted_socket(
                        self._get_http_server(host), client.dup(), ssl=tls
                    )
                else:
                    await run_tunnel(client, host, port, early_data, self._policy)
            except BoxError as error:
                await loop.sock_sendall(client, encode_error_response(error))

    def _get_http_server(self, relayed_host: str | None) -> web.Server:
        if relayed_host not in self._servers:
            self._servers[relayed_host] = create_quiet_server(
                partial(self._handle_request, relayed_host),
                handler_cancellation=True,
                auto_decompress=False,
            )
        return self._servers[relayed_host]

    async def _handle_request(
        self, relayed_host: str | None, request: web.BaseRequest
    ) -> web.StreamResponse:
        try:
            if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
                request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            url = _parse_target_url(request)
            is_to_proxy = url.raw_host == "127.0.0.1" and url.port == self._own_port
            if relayed_host or not url.scheme or (is_to_proxy and url.path.startswith("/v1/")):
                return await self._gateway.handle_request(
                    request, relayed_host or self._provider.hosts[0]
                )
            if url.scheme != "http":
                raise Invalid("bad_request", "Send http:// requests whole, and CONNECT for others.")
            return await forward_request(request, url.with_user(None), self._client)
        except BoxError as error:
            return _create_error_response(error)
        except Exception as error:
            if not isinstance(error, ConnectionError | ValueError):
                logger.exception("The proxy failed")
            raise


@asynccontextmanager
async def reject_non_task_connections(listener: socket.socket) -> AsyncIterator[None]:
    """Respond with 403 on `listener`, the proxy's port in the host's network namespace."""

    async def reject_request(request: web.BaseRequest) -> web.StreamResponse:
        message = "This is the GurtOS task proxy. It answers only from inside a task."
        return _create_error_response(Forbidden("not_a_task", message))

    server = create_quiet_server(reject_request)
    tcp_server = await asyncio.get_running_loop().create_server(server, sock=listener)
    try:
        yield
    finally:
        tcp_server.close()
        await server.shutdown(timeout=0.01)


def _parse_target_url(request: web.BaseRequest) -> URL:
    with suppress(ValueError):
        url = URL(request.raw_path, encoded=True)
        if url.port != 0:
            return url
    raise Invalid("bad_request", "The request's address is malformed.")


def _create_error_response(error: BoxError) -> web.Response:
    body = to_json(error.body) + b"\n"
    response = web.Response(status=error.status, body=body, content_type="application/json")
    response.force_close()
    return response
