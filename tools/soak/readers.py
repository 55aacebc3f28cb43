"""Event stream readers, which resume after each kill and must receive every event exactly once."""

import random
import threading
from collections.abc import Callable
from typing import Any

from box.client import Client, EventStream
from tools.soak.assertions import assert_equal

type Event = dict[str, Any]

_MAX_DELAY_SECONDS = 0.04
_EVENTS_PER_DISCONNECT = 500


class Reader:
    def __init__(self, client: Client, on_event: Callable[[Reader, Event], None]) -> None:
        self.prev_hashes: list[str] = []
        """The `prev` hash of each received event."""
        self.catch_up = threading.Event()
        self._client = client
        self._on_event = on_event
        self._stream: EventStream | None = None
        self._lock = threading.Lock()
        self._reading = False

    def open(self) -> None:
        self._reading = True
        self.catch_up.clear()

    def read(self) -> None:
        """Read from the last received event until `close` is called."""
        while stream := self._next_stream():
            for event in stream:
                assert_equal(event.seq, len(self.prev_hashes) + 1, "The next event on a stream")
                self._on_event(self, event.model_dump())
                self.prev_hashes.append(event.prev)

    def disconnect(self) -> None:
        if self._stream:
            self._stream.close()

    def close(self) -> None:
        with self._lock:
            self._reading = False
            self.disconnect()

    def _next_stream(self) -> EventStream | None:
        with self._lock:
            self._stream = (
                self._client.events(after=len(self.prev_hashes)) if self._reading else None
            )
            return self._stream


def create_slow_reader(client: Client, rng: random.Random) -> Reader:
    """Return a reader that lags until `catch_up` is set, and disconnects at random."""

    def delay_event(reader: Reader, event: Event) -> None:
        reader.catch_up.wait(rng.uniform(0, _MAX_DELAY_SECONDS))
        if rng.randrange(_EVENTS_PER_DISCONNECT) == 0:
            reader.disconnect()

    return Reader(client, delay_event)
