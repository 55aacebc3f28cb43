"""The connection to the local service, shared by all windows."""

from collections.abc import Callable

from gi.repository import Gtk

from box.client import Client, ClientError, Local
from box.models.events import Event
from desktop.bridge import EventFollower

type Listener = Callable[[list[Event] | None], object]
"""Receives new events, or None when all state must be reloaded."""


class Connection:
    def __init__(self) -> None:
        # Never use a saved remote login: the app passes local directory paths.
        self.client = Client(Local())
        self.is_connected = False
        self.error: ClientError | None = None
        self._listeners: list[Listener] = []
        self._follower = EventFollower(
            self.client,
            on_connect=self._set_state,
            on_disconnect=self._set_state,
            on_events=self._notify_listeners,
        )

    def close(self) -> None:
        self._follower.close()

    def add_listener(self, widget: Gtk.Widget, listener: Listener) -> None:
        """Call `listener` while `widget` is mapped, and with None each time it becomes mapped."""

        def handle_map(_: Gtk.Widget) -> None:
            self._listeners.append(listener)
            listener(None)

        widget.connect("map", handle_map)
        widget.connect("unmap", lambda _: self._listeners.remove(listener))

    def refresh_on_events(
        self, widget: Gtk.Widget, refresh: Callable[[], object], predicate: Callable[[Event], bool]
    ) -> None:
        def handle_events(events: list[Event] | None) -> None:
            if self.is_connected and (events is None or any(map(predicate, events))):
                refresh()

        self.add_listener(widget, handle_events)

    def _set_state(self, error: ClientError | None = None) -> None:
        self.is_connected, self.error = error is None, error
        self._notify_listeners(None)

    def _notify_listeners(self, events: list[Event] | None) -> None:
        for listener in self._listeners.copy():
            listener(events)
