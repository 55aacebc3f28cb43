"""A provider that returns scripted responses, and injects faults."""

import asyncio
import json
import re
import secrets
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Self

from aiohttp import web

from . import wire
from .billing import Billing, count_tokens
from .wire import Json

# The script position is read from the request, so retries and concurrent tasks cannot shift it.
_TURN_NUMBER = re.compile(r"toolu_turn(\d+)_")
_FACTORY_RESPONSES: dict[str, Json] = {
    "/api/cli/whoami": {"userId": "user_mock", "orgId": "org_mock"},
    "/api/feature-flags": {"flags": {}, "configs": {}},
    "/api/organization/managed-settings": {"success": True, "settings": None},
}


@dataclass(frozen=True)
class ReceivedRequest:
    timestamp: float
    path: str
    headers: dict[str, str]
    body: Json


@dataclass
class ProviderMock:
    key: str | None
    turns: list[Json] = field(default_factory=list)
    """Each may have `thinking`, `text`, `tool` with `input`, `usage` and `stop_reason`."""
    notes_turns: list[Json] = field(default_factory=list)
    """Consumed by successive calls that forbid tools, instead of the default notes."""
    faults: list[int | str] = field(default_factory=list)
    """One per call: a status, `cut`, `error` (mid-stream), `ok`, or the message of a 400."""
    usage: Json = field(default_factory=lambda: {"input_tokens": 1000, "output_tokens": 100})
    billing: Billing | None = None
    """If set, the input usage follows each request's content instead of `usage`."""
    count_status: int = 200
    """The status of the token counting route. Many gateways answer 404."""
    gate: threading.Event | None = None
    """If set, each stream pauses before its final usage until the event is set."""
    received: list[ReceivedRequest] = field(default_factory=list)
    url: str = ""

    @property
    def calls(self) -> list[ReceivedRequest]:
        return [
            request
            for request in self.received
            if request.path.partition("?")[0].endswith("/messages")
        ]

    @property
    def token_counts(self) -> list[ReceivedRequest]:
        return [request for request in self.received if "/count_tokens" in request.path]

    @contextmanager
    def serve(self, port: int = 0, tls: ssl.SSLContext | None = None) -> Iterator[Self]:
        """Serve on loopback in a separate thread."""
        loop = asyncio.new_event_loop()
        app = web.Application(client_max_size=32 << 20)
        app.router.add_route("*", "/{path:.*}", self._handle_request)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        loop.run_until_complete(runner.setup())
        loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start())
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}"
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            yield self
        finally:
            if self.gate:
                self.gate.set()
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    async def _handle_request(self, request: web.Request) -> web.StreamResponse:
        body = json.loads(await request.read() or b"{}")
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.received.append(ReceivedRequest(time.time(), request.path_qs, headers, body))
        key = headers.get("x-api-key")
        if request.path.startswith("/api/"):
            key = headers.get("authorization", "").removeprefix("Bearer ")
        if key != self.key:
            return _create_error_response(401, f"invalid key: {key}")
        if request.path in _FACTORY_RESPONSES:
            return web.json_response(_FACTORY_RESPONSES[request.path])
        if request.path.endswith("/v1/messages/count_tokens"):
            return self._count_tokens(body)
        if not request.path.endswith("/v1/messages"):
            return _create_error_response(404, "Not found")
        if "anthropic-version" not in headers:
            return _create_error_response(400, "anthropic-version: header is required")
        return await self._handle_messages(request, body)

    def _count_tokens(self, body: Json) -> web.Response:
        if self.count_status != 200:
            return _create_error_response(self.count_status, wire.ERROR_TYPES[self.count_status])
        if extra_keys := body.keys() - wire.COUNT_KEYS:
            return _create_error_response(400, f"{min(extra_keys)}: Extra inputs are not permitted")
        token_count = count_tokens(body) if self.billing else self.usage["input_tokens"]
        return web.json_response({"input_tokens": token_count})

    async def _handle_messages(self, request: web.Request, body: Json) -> web.StreamResponse:
        fault = wire.find_request_error(body) or (self.faults.pop(0) if self.faults else "ok")
        if isinstance(fault, int):
            return _create_error_response(fault, wire.ERROR_TYPES[fault])
        if fault not in ("ok", "cut", "error"):
            return _create_error_response(400, fault)
        message = self._build_message(body)
        if not body.get("stream"):
            return web.json_response(message)
        *start, usage_frame, stop = map(wire.encode_event, wire.iter_events(message))
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        with suppress(ConnectionError):
            await response.prepare(request)
            for frame in start if fault == "ok" else start[:-1]:
                await response.write(frame)
            if self.gate:
                await asyncio.to_thread(self.gate.wait)
            if fault == "cut" and request.transport:
                request.transport.close()
            error_frame = wire.encode_event(wire.build_error(529, "Overloaded"))
            await response.write(usage_frame + stop if fault == "ok" else error_frame)
        return response

    def _build_message(self, body: Json) -> Json:
        turn_count = max(map(int, _TURN_NUMBER.findall(json.dumps(body["messages"]))), default=0)
        turn: Json = {"text": "Done."}
        if body.get("tool_choice", {}).get("type") == "none":
            turn = {"text": f"Got as far as toolu_turn{turn_count}_."}
            turn = self.notes_turns.pop(0) if self.notes_turns else turn
        elif body.get("tools") and turn_count < len(self.turns):
            turn = self.turns[turn_count]
        content = [{"type": "text", "text": turn["text"]}] if "text" in turn else []
        if "thinking" in turn:
            content.insert(0, {"type": "thinking", "thinking": turn["thinking"], "signature": "s"})
        if "tool" in turn:
            use_id = f"toolu_turn{turn_count + 1}_{secrets.token_hex(4)}"
            content += [
                {"type": "tool_use", "id": use_id, "name": turn["tool"], "input": turn["input"]}
            ]
        stop_reason = turn.get("stop_reason", "tool_use" if "tool" in turn else "end_turn")
        usage = turn.get("usage", self.usage)
        if self.billing:
            usage = self.billing.bill_input(body) | {"output_tokens": usage["output_tokens"]}
        if usage["output_tokens"] > body["max_tokens"]:
            usage, stop_reason = usage | {"output_tokens": body["max_tokens"]}, "max_tokens"
            content = [{"type": "text", "text": "This response was cut off in the mid"}]
        return {
            "id": f"msg_{secrets.token_hex(12)}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": stop_reason,
            "stop_sequence": None,
            "usage": usage,
        }


def _create_error_response(status: int, message: str) -> web.Response:
    headers = {"retry-after": "0"} if status == 429 else {}
    return web.json_response(wire.build_error(status, message), status=status, headers=headers)
