"""Route registration and authorisation. A handler's annotations define its schema."""

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from aiohttp import web
from pydantic import BaseModel

from box.api.callers import Caller, Role, get_request_token, make_token_required_error
from box.api.injection import Injector
from box.auth.actor import Actor
from box.errors import Invalid, NotFound, Unauthenticated
from box.eventlog.index.table import Filters
from box.models.base import parse_json, to_json, validate_request
from box.models.records import TaskRecord
from box.models.tasks import Task
from box.tasks.tables import TaskTable

type Handler = Callable[..., Awaitable[Any]]

_BODY_TIMEOUT_SECONDS = 60
# Concurrent, per route. Each takes megabytes to build, and more would not be faster.
_MAX_LARGE_RESPONSES = 2


@dataclass(frozen=True)
class RequestContext:
    request: web.Request
    caller: Caller
    tasks: TaskTable

    @property
    def is_owner(self) -> bool:
        return self.caller.role == Role.OWNER

    @property
    def actor(self) -> Actor:
        return Actor(self.caller.name, self.is_owner)

    def require_role(self, role: Role) -> None:
        if self.caller.role >= role:
            return
        if self.caller.role == Role.DEVICE:
            self.actor.require_owner()
        if get_request_token(self.request) is not None:
            message = "The token is unknown or revoked. Pair again, and send it as a Bearer token."
            raise Unauthenticated("bad_token", message)
        raise make_token_required_error(self.caller.relay_reason)

    def build_filters(self, **values: str | None) -> Filters:
        """Return table filters for the non-empty `values`, limited to what the caller can view."""
        visibility: Filters = {} if self.is_owner else {"on_folders": [False]}
        return {**{name: [value] for name, value in values.items() if value}, **visibility}

    def can_view_task(self, task: TaskRecord) -> bool:
        return self.is_owner or not task.is_folder_task

    def get_task(self, task_id: str) -> TaskRecord:
        """Raise `NotFound` if the task does not exist or the caller cannot view it."""
        task = self.tasks.get(task_id)
        if task is None or not self.can_view_task(task):
            raise self.make_not_found_error("task", task_id)
        return task

    def make_not_found_error(self, kind: str, name: str) -> NotFound:
        """The error does not reveal whether `name` is hidden or does not exist."""
        message = f"There is no {kind} {name!r}."
        if not self.is_owner:
            message += " Only the owner can see, answer, keep or undo tasks on the owner's folders."
        return NotFound(f"no_such_{kind}", message)


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    operation_id: str
    role: Role
    handler: Handler
    body: type[BaseModel] | None
    query: type[BaseModel] | None
    return_type: Any
    request_media_type: str | None
    """Set if the handler reads the request body itself."""
    response_media_type: str | None
    """Set if the handler writes the response itself."""
    semaphore: asyncio.Semaphore | None

    @property
    def path_variables(self) -> list[str]:
        return re.findall(r"\{(\w+)[:}]", self.path)

    def check_parameters(self, injector: Injector) -> None:
        """Raise `TypeError` unless a request and `injector` supply the handler's parameters."""
        _, *parameters = inspect.signature(self.handler).parameters.values()
        names = {p.name for p in parameters if not injector.has_service(p.annotation)}
        if unmatched := (names - {"body", "query"}) ^ set(self.path_variables):
            raise TypeError(
                f"{self.method} {self.path}: cannot bind {', '.join(sorted(unmatched))}. The "
                "handler must take each path variable, and otherwise only `body`, `query` and "
                "services that box.composition registers."
            )

    async def handle_request(
        self, context: RequestContext, injector: Injector
    ) -> web.StreamResponse:
        async with self.semaphore or nullcontext():
            result = await self.call_handler(context, injector)
            if isinstance(result, web.StreamResponse):
                return result
            is_small = type(result) is Task
            return make_json_response(
                to_json(result) if is_small else await asyncio.to_thread(to_json, result)
            )

    async def call_handler(self, context: RequestContext, injector: Injector) -> Any:
        context.require_role(self.role)
        request = context.request
        arguments: dict[str, object] = dict(request.match_info)
        if self.query:
            # aiohttp's query parser would lose bytes that are not UTF-8.
            query_string = request.rel_url.raw_query_string
            pairs = parse_qsl(query_string, errors="surrogateescape")
            arguments["query"] = validate_request(dict(pairs), self.query)
        if self.body:
            arguments["body"] = parse_json(await _read_body(request), self.body)
        return await injector.bind_services(self.handler)(context, **arguments)


class Routes(list[Route]):
    def add[H: Handler](
        self,
        method_and_path: str,
        role: Role,
        *,
        operation_id: str | None = None,
        request_media_type: str | None = None,
        response_media_type: str | None = None,
        is_large_response: bool = False,
    ) -> Callable[[H], H]:
        """Register a handler, which takes the `RequestContext` and then, by name, each `{name}` of
        the path, `body` and `query` models, and the services that it uses.

        `operation_id` pins the OpenAPI id of a handler whose name differs from it.
        """

        def register_handler(handler: H) -> H:
            method, path = method_and_path.split()
            annotations = inspect.get_annotations(handler)
            models = annotations.get("body"), annotations.get("query"), annotations["return"]
            semaphore = asyncio.Semaphore(_MAX_LARGE_RESPONSES) if is_large_response else None
            self.append(
                Route(
                    method,
                    path,
                    operation_id or handler.__name__,
                    role,
                    handler,
                    *models,
                    request_media_type,
                    response_media_type,
                    semaphore,
                )
            )
            return handler

        return register_handler


async def _read_body(request: web.Request) -> bytes:
    try:
        async with asyncio.timeout(_BODY_TIMEOUT_SECONDS):
            return await request.read()
    except TimeoutError:
        raise Invalid(
            "slow_body", f"The body did not arrive within {_BODY_TIMEOUT_SECONDS} s."
        ) from None


def make_json_response(body: bytes, status: int = 200) -> web.Response:
    return web.Response(status=status, body=body + b"\n", content_type="application/json")
