"""HTTP transport. Each request has its own connection, so threads can share a client."""

import http.client
import json
import socket
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Self
from urllib.parse import urlencode

from box.client import models
from box.client.endpoints import Endpoint
from box.client.errors import Refused, Unreachable

CHUNK_SIZE = 1 << 20


class Exchange:
    """One request and response. In a `with` block, `send`, then `json`, `chunks` or `lines`."""

    def __init__(self, endpoint: Endpoint, timeout: float | None) -> None:
        self._endpoint = endpoint
        self._socket = endpoint.connect()
        self._socket.settimeout(timeout)
        self._response: http.client.HTTPResponse | None = None
        self.size: int | None = None
        """The response's `Content-Length`, if it has one."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._response:
            self._response.close()
        self._socket.close()

    def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, object],
        body: bytes | Iterable[bytes] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        parameters = {name: value for name, value in query.items() if value is not None}
        target = f"{path}?{urlencode(parameters, errors='surrogateescape')}".removesuffix("?")
        auth_header = (
            {"Authorization": f"Bearer {self._endpoint.token}"} if self._endpoint.token else {}
        )
        connection = http.client.HTTPConnection(self._endpoint.host)
        connection.sock = self._socket
        # The service stops reading an upload that it rejects; its response has the reason.
        with suppress(ConnectionError, TimeoutError):
            connection.request(method, target, body, {**auth_header, **(headers or {})})
        with self._translate_errors():
            self._response = http.client.HTTPResponse(self._socket, method=method)
            self._response.begin()
        self.size = self._response.length
        if self._response.status >= 300:
            raise _parse_error_response(self._response.status, self.json())

    def json(self) -> Any:
        data = b"".join(self.chunks())
        return self.parse(data) if data else None

    def parse(self, data: bytes) -> Any:
        """Parse `data` with `json`, which preserves the surrogate escapes of non-UTF-8 names."""
        try:
            return json.loads(data)
        except ValueError, RecursionError:
            raise create_protocol_error(self._endpoint) from None

    def chunks(self) -> Iterator[bytes]:
        assert self._response
        with self._translate_errors():
            while chunk := self._response.read(CHUNK_SIZE):
                yield chunk
            if self._response.length:
                raise http.client.IncompleteRead(b"")

    def lines(self) -> Iterator[bytes]:
        assert self._response
        with self._translate_errors():
            yield from self._response

    def interrupt(self) -> None:
        """Abort a read that blocks another thread."""
        with suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            raise Unreachable("timeout", f"The box on {self._endpoint} does not answer.") from error
        except (OSError, http.client.HTTPException, ValueError, OverflowError) as error:
            message = f"The connection to the box on {self._endpoint} broke before it had answered."
            raise Unreachable("connection_lost", message) from error


def create_protocol_error(endpoint: Endpoint) -> Unreachable:
    return Unreachable("not_a_box", f"The server on {endpoint} sent an invalid API response.")


def _parse_error_response(status: int, body: Any) -> Refused:
    """Accept any JSON `body`, since an intermediate proxy may have produced it."""
    match body:
        case {"code": str(code), "error": str(error), "conflicts": list(conflicts)}:
            return Refused(status, code, error, [*map(str, conflicts)])
        case {"code": str(code), "error": str(error), "warnings": list(warnings)}:
            parsed = [models.changes.ChangeWarning.model_validate(item) for item in warnings]
            return Refused(status, code, error, warnings=parsed)
        case {"code": str(code), "error": str(error)}:
            return Refused(status, code, error)
        case {"error": str(error)}:
            return Refused(status, "unknown", error)
    return Refused(status, "unknown", f"The server returned HTTP status {status}.")
