"""The reverse proxy for a task's model calls, which checks, bounds, authenticates and meters."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import aiohttp
from aiohttp import web
from yarl import URL

from box.errors import BoxError, Forbidden, Invalid, TooLarge
from box.providers.base import Charge, ModelRequest, Provider, Route, UsageMeter
from box.providers.quote import Quote
from box.proxy.client import UpstreamClient
from box.proxy.egress_policy import EgressPolicy, UpstreamUnreachableError
from box.proxy.estimator import CostEstimator, InputHistory, load_pricing
from box.proxy.forward import abort_connection
from box.util.asyncio import BackgroundTasks
from box.vault.cache import VaultCache

# `load_pricing` imports this module on a thread before its first use.
lazy from box.providers.pricing import calculate_charge

MAX_BODY_BYTES = 32 << 20
_MAX_CONCURRENT_CALLS = 8
# A larger body is parsed and encoded in a thread.
_MAX_INLINE_BODY_BYTES = 256 << 10
# A provider that disconnects sooner than this is assumed not to have started the call.
_MIN_BILLED_SECONDS = 5
_COUNT_TIMEOUT_SECONDS = 60
_MISSING_ROUTE_STATUSES = (404, 405, 501)
_RESPONSE_HEADERS = (
    *("content-type", "request-id", "retry-after", "x-should-retry"),
    "anthropic-rate",
)


class PendingCharge(Protocol):
    """The amount that is reserved for one call."""

    max_output_tokens: int

    async def wait_until_durable(self) -> None:
        """Return once the amount would count after a crash, or raise `BoxError`."""

    def settle_charge(self, charge: Charge | None) -> None:
        """Replace the reserved amount with `charge`, which is None if nothing was billed."""


class BudgetGuard(Protocol):
    async def reserve_cost(self, get_quote: Callable[[float], Awaitable[Quote]]) -> PendingCharge:
        """Wait until the budget covers a useful response, and reserve its worst-case cost.

        `get_quote` receives the cents that are available without an approval.
        """


@dataclass
class _Upstream:
    url: URL
    headers: dict[str, str]
    key: str
    sent_at: float | None = None

    def mark_sent(self) -> None:
        self.sent_at = time.monotonic()


class ModelGateway:
    def __init__(
        self, provider: Provider, vault: VaultCache, policy: EgressPolicy, budget: BudgetGuard
    ) -> None:
        self._provider = provider
        self._api = provider.api
        self._vault = vault
        self._policy = policy
        self._budget = budget
        self._history = InputHistory()
        self._count_path = provider.count_path
        self._client = UpstreamClient(policy.resolve_provider)
        self._call_slots = asyncio.Semaphore(_MAX_CONCURRENT_CALLS)
        self._paid_calls = BackgroundTasks()

    async def handle_request(self, request: web.BaseRequest, host: str) -> web.StreamResponse:
        try:
            async with self._call_slots:
                return await self._route_request(request, host)
        except BoxError as error:
            return self._create_error_response(error)

    async def close(self) -> None:
        self._paid_calls.cancel()
        await self._paid_calls.wait()
        await self._client.close()

    async def _route_request(self, request: web.BaseRequest, host: str) -> web.StreamResponse:
        name = f"{request.method} {request.rel_url.raw_path}"
        route = self._provider.routes.get(name)
        if route is None:
            raise await self._policy.block_host(host, 443, f"{name[:100]} is not a model route.")
        upstream = await self._resolve_upstream(request, host, request.path)
        if route is Route.READ:
            return await self._forward_request(request, upstream, None)
        body = await _read_request_body(request)
        parsed = await _run_by_size(len(body), partial(self._api.parse_request, body))
        if feature := parsed.remote_feature:
            reason = f"With {feature}, the provider would reach other hosts for the task."
            raise await self._policy.block_host(host, 443, reason)
        if route is Route.COUNT:
            return await self._forward_request(request, upstream, body)
        parsed.check_bounded()
        await load_pricing()
        count_tokens = partial(self._count_tokens, request, host, parsed)
        estimator = CostEstimator(parsed, self._history, count_tokens)
        pending = await self._budget.reserve_cost(estimator.get_quote)
        call = self._send_paid_call(request, host, parsed, len(body), estimator, pending)
        # The usage figures come last, so the call continues if the task disconnects.
        return await asyncio.shield(self._paid_calls.start(call))

    async def _send_paid_call(
        self,
        request: web.BaseRequest,
        host: str,
        parsed: ModelRequest,
        body_size: int,
        estimator: CostEstimator,
        pending: PendingCharge,
    ) -> web.StreamResponse:
        input_tokens = min(parsed.estimated_input_tokens, estimator.quote.input_tokens)
        meter = self._api.create_meter(input_tokens, pending.max_output_tokens)
        upstream, is_billed = None, True
        try:
            # The vault may have changed during a wait for approval.
            upstream = await self._resolve_upstream(request, host, request.path)
            body = await _run_by_size(
                body_size, partial(parsed.encode_body, pending.max_output_tokens)
            )
            await pending.wait_until_durable()
            response = await self._forward_request(request, upstream, body, meter)
            is_billed = response.status == 200
            return response
        except BoxError as error:
            if upstream and upstream.sent_at:
                is_billed = time.monotonic() - upstream.sent_at > _MIN_BILLED_SECONDS
            return self._create_error_response(error)
        finally:
            charge = None
            if is_billed and upstream and upstream.sent_at:
                usage = meter.get_usage()
                estimator.record_usage(usage)
                charge = calculate_charge(parsed, usage)
            pending.settle_charge(charge)

    async def _count_tokens(
        self, request: web.BaseRequest, host: str, parsed: ModelRequest
    ) -> int | None:
        """Ask the provider for the input tokens of `parsed`. Return None on any failure."""
        path = self._count_path
        if path is None or (body := await asyncio.to_thread(parsed.encode_token_count)) is None:
            return None
        upstream = await self._resolve_upstream(request, host, path)
        with suppress(UpstreamUnreachableError, aiohttp.ClientError, TimeoutError):
            async with (
                asyncio.timeout(_COUNT_TIMEOUT_SECONDS),
                await self._client.send_request(
                    "POST", upstream.url, upstream.headers, body
                ) as response,
            ):
                if response.status == 200:
                    await _read_response_body(response, content := bytearray())
                    return self._api.parse_token_count(bytes(content))
                if response.status in _MISSING_ROUTE_STATUSES:
                    self._count_path = None
        return None

    async def _resolve_upstream(self, request: web.BaseRequest, host: str, path: str) -> _Upstream:
        provider, vault = self._provider, await self._vault.read()
        if not provider.is_configured(vault):
            raise Forbidden("no_key", f"Add {provider.key_name} to the vault.")
        base, key = provider.get_base_url(vault, host), vault.get(provider.key_name, "").strip()
        if not (key.isascii() and key.isprintable()):
            message = f"{provider.key_name} in the vault has a character that no key has."
            raise Invalid("bad_key", message)
        url = base.with_path(base.path.rstrip("/") + path)
        headers = {
            name: value
            for name, value in request.headers.items()
            if name.lower().startswith(provider.header_prefixes)
        }
        headers |= {"content-type": "application/json", "accept-encoding": "identity"}
        if key:
            headers[provider.key_header[0]] = provider.key_header[1].format(key)
        return _Upstream(
            url.with_query(beta="true") if "beta" in request.query else url, headers, key
        )

    async def _forward_request(
        self,
        request: web.BaseRequest,
        upstream: _Upstream,
        body: bytes | None,
        meter: UsageMeter | None = None,
    ) -> web.StreamResponse:
        response = await self._client.send_request(
            request.method, upstream.url, upstream.headers, body, upstream.mark_sent
        )
        async with response:
            headers = {
                name: value
                for name, value in response.headers.items()
                if name.lower().startswith(_RESPONSE_HEADERS)
            }
            if meter and response.status == 200 and response.content_type == "text/event-stream":
                return await _relay_stream(request, response, headers, meter)
            buffer = bytearray()
            try:
                await _read_response_body(response, buffer)
            except aiohttp.ClientError, TimeoutError:
                abort_connection(request)
            content = bytes(buffer)
            if meter:
                meter.read_body(content)
            if upstream.key and response.status != 200:  # Some gateways quote a rejected key.
                content = content.replace(upstream.key.encode(), b"[key]")
            return web.Response(status=response.status, headers=headers, body=content)

    def _create_error_response(self, error: BoxError) -> web.Response:
        body = self._api.encode_error(error)
        return web.Response(status=error.status, body=body, content_type="application/json")


async def _run_by_size[T](body_size: int, function: Callable[[], T]) -> T:
    return function() if body_size < _MAX_INLINE_BODY_BYTES else await asyncio.to_thread(function)


async def _read_request_body(request: web.BaseRequest) -> bytes:
    body = bytearray()
    async for chunk in request.content.iter_any():
        body += chunk
        if max(len(body), request.content_length or 0) > MAX_BODY_BYTES:
            raise TooLarge("too_large", f"A model request can be up to {MAX_BODY_BYTES >> 20} MiB.")
    return bytes(body)


async def _read_response_body(response: aiohttp.ClientResponse, buffer: bytearray) -> None:
    """Append the body to `buffer`, which keeps the part that arrived before an error."""
    async for chunk in response.content.iter_any():
        buffer += chunk
        if len(buffer) > MAX_BODY_BYTES:
            raise UpstreamUnreachableError(
                "the model", f"its response exceeds {MAX_BODY_BYTES >> 20} MiB."
            )


async def _relay_stream(
    request: web.BaseRequest,
    source: aiohttp.ClientResponse,
    headers: dict[str, str],
    meter: UsageMeter,
) -> web.StreamResponse:
    response = web.StreamResponse(headers=headers)
    with suppress(ConnectionError):
        await response.prepare(request)
    try:
        async for chunk in source.content.iter_any():
            meter.read_chunk(chunk)
            if request.transport:
                with suppress(ConnectionError):
                    await response.write(chunk)
    except aiohttp.ClientError, TimeoutError:
        abort_connection(request)
    with suppress(ConnectionError):
        await response.write_eof()  # The task does not wait for the pricing.
    return response
