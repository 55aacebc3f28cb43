"""A reconnecting event stream that yields each event once and in order."""

import threading
from collections.abc import Callable, Iterator

from box.client import models
from box.client.endpoints import Endpoint
from box.client.errors import Unreachable
from box.client.transport import Exchange, create_protocol_error

_RETRY_DELAY_SECONDS = 0.5
# The service sends a keepalive at least every 15 seconds.
_READ_TIMEOUT_SECONDS = 45


class EventStream:
    """Iteration blocks until `close`. An error response, such as 401, raises `Refused`."""

    def __init__(
        self,
        endpoint: Endpoint,
        after: int,
        task: str | None,
        on_connection: Callable[[bool], None] | None,
    ) -> None:
        self.after = after
        """The `seq` of the last event yielded."""
        self.connected = False
        self._endpoint = endpoint
        self._task = task
        self._on_connection = on_connection
        self._exchange: Exchange | None = None
        self._closed = threading.Event()

    def __iter__(self) -> Iterator[models.events.Event]:
        while not self._closed.is_set():
            try:
                yield from self._read_events()
            except Unreachable:
                pass
            finally:
                self._exchange = None
            self._set_connected(False)
            self._closed.wait(_RETRY_DELAY_SECONDS)

    def close(self) -> None:
        """End the iteration. Thread-safe."""
        self._closed.set()
        if exchange := self._exchange:
            exchange.interrupt()

    def _read_events(self) -> Iterator[models.events.Event]:
        with Exchange(self._endpoint, _READ_TIMEOUT_SECONDS) as exchange:
            self._exchange = exchange
            if self._closed.is_set():
                return
            headers = {"Last-Event-ID": str(self.after)}
            exchange.send("GET", "/api/log/stream", {"task": self._task}, headers=headers)
            self._set_connected(True)
            for line in exchange.lines():
                if self._closed.is_set():
                    return
                if line.startswith(b"data: ") and line.endswith(b"\n"):
                    fields = exchange.parse(line[6:])
                    if not (isinstance(fields, dict) and isinstance(fields.get("seq"), int)):
                        raise create_protocol_error(self._endpoint)
                    event = models.events.Event.model_construct(**fields)
                    self.after = event.seq
                    yield event

    def _set_connected(self, connected: bool) -> None:
        changed, self.connected = connected != self.connected, connected
        if changed and self._on_connection and not self._closed.is_set():
            self._on_connection(connected)
