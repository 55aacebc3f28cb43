"""Runs blocking client calls on threads, and their callbacks on GLib's main loop."""

import threading
from collections.abc import Callable

from gi.repository import GLib

from box.client import Client, ClientError, EventStream
from box.models.events import Event

type ErrorCallback = Callable[[ClientError], None]

_BATCH_MILLISECONDS = 50
_RETRY_SECONDS = 1


def run_in_background[T](
    function: Callable[[], T], on_success: Callable[[T], object], on_error: ErrorCallback
) -> None:
    """Run `function` on a daemon thread, then call exactly one of `on_success` and `on_error`."""

    def run() -> None:
        try:
            result = function()
        except ClientError as error:
            _call_on_main_loop(on_error, error)
        except Exception as error:
            _call_on_main_loop(on_error, ClientError("unexpected", f"That did not work: {error}"))
            raise
        else:
            _call_on_main_loop(on_success, result)

    threading.Thread(target=run, daemon=True).start()


class Refresher[T]:
    """A callable that reloads stale data. Calls made during a load coalesce into one more load."""

    def __init__(
        self, load: Callable[[], T], on_success: Callable[[T], object], on_error: ErrorCallback
    ) -> None:
        self._load, self._on_success, self._on_error = load, on_success, on_error
        self._is_loading = self._is_stale = False

    def __call__(self) -> None:
        self._is_stale = self._is_loading
        if not self._is_loading:
            self._is_loading = True
            run_in_background(
                self._load,
                lambda result: self._finish_load(self._on_success, result),
                lambda error: self._finish_load(self._on_error, error),
            )

    def _finish_load(self, callback: Callable[..., object], result: object) -> None:
        try:
            callback(result)
        finally:
            self._is_loading = False
            if self._is_stale:
                self()


class EventFollower:
    """Streams the event log until `close`, and reconnects after any error.

    After `on_connect`, every later event is delivered, so the caller should reload its state.
    `on_disconnect` is called once for consecutive errors with the same code. `on_events` receives
    events in order, in batches.
    """

    def __init__(
        self,
        client: Client,
        *,
        on_connect: Callable[[], None],
        on_disconnect: ErrorCallback,
        on_events: Callable[[list[Event]], None],
    ) -> None:
        self._client = client
        self._on_connect, self._on_disconnect, self._on_events = (
            on_connect,
            on_disconnect,
            on_events,
        )
        self._stream: EventStream | None = None
        self._last_error_code: str | None = None
        self._batch: list[Event] = []
        self._lock = threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._follow_events, daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        if self._stream:
            self._stream.close()

    def _follow_events(self) -> None:
        while not self._closed.is_set():
            try:
                self._stream = self._client.events(on_connection=self._handle_connection_change)
                if not self._closed.is_set():
                    for event in self._stream:
                        self._add_to_batch(event)
            except ClientError as error:
                if error.code != self._last_error_code:
                    self._last_error_code = error.code
                    self._schedule_callback(self._on_disconnect, error)
                self._closed.wait(_RETRY_SECONDS)

    def _handle_connection_change(self, is_connected: bool) -> None:
        if is_connected:
            self._last_error_code = None
            self._schedule_callback(self._on_connect)
        elif self._stream:
            # A new stream reports the error, and starts at a valid offset even if a restore
            # replaced the log.
            self._stream.close()

    def _add_to_batch(self, event: Event) -> None:
        with self._lock:
            if not self._batch:
                GLib.timeout_add(_BATCH_MILLISECONDS, self._flush_batch)
            self._batch.append(event)

    def _flush_batch(self) -> None:
        with self._lock:
            batch, self._batch = self._batch, []
        if not self._closed.is_set():
            self._on_events(batch)

    def _schedule_callback(self, callback: Callable[..., object], *arguments: object) -> None:
        _call_on_main_loop(lambda: self._closed.is_set() or callback(*arguments))


def _call_on_main_loop(callback: Callable[..., object], *arguments: object) -> None:
    def call_once() -> bool:
        callback(*arguments)
        return False

    # An idle source would be starved while a window is busy drawing.
    GLib.timeout_add(0, call_once)
