"""Keeps `WatcherState` current: a full load on each connection, then only what events refer to."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import NamedTuple

from gi.repository import Gio, GLib

from box.client import Client, ClientError, Local, Refused
from box.models.base import get_timestamp
from box.models.events import Event
from box.models.tasks import Approval, Task
from box.models.update import Update
from desktop.bridge import EventFollower, Refresher
from desktop.watcher.formatting import ALERTS
from desktop.watcher.state import WatcherState

_TIMEOUT_SECONDS = 10
_PAGE_SIZE = 200
_RECENT_EVENT_COUNT = 50
# No event is logged when the updater starts on its timer, or when a pending update is cleared.
_UPDATE_POLL_SECONDS = 600
_MIN_RETRY_SECONDS, _MAX_RETRY_SECONDS = 1, 600
_TASK_EVENTS = ("task.created", "task.state", "keep", "approval.asked", "approval.answered")
_ALL_TASKS = ""


class LoadResult(NamedTuple):
    tasks: list[Task]
    is_full_reload: bool
    approvals: list[Approval]


class StateTracker:
    def __init__(self, endpoint: Local, on_change: Callable[[WatcherState], None]) -> None:
        self.client = Client(endpoint, timeout=_TIMEOUT_SECONDS)
        self._on_change = on_change
        self._state = WatcherState()
        self._stale_task_ids: SimpleQueue[str] = SimpleQueue()
        self._refresh = Refresher(self._load_tasks, self._apply_tasks, self._handle_error)
        self._refresh_update = Refresher(self._load_update, self._apply_update, lambda error: None)
        self._refresh_restores = Refresher(
            self._load_restores, self._handle_events, lambda error: None
        )
        self._started_at = get_timestamp()
        self._follower: EventFollower | None = None
        self._retry_source_id = 0
        self._retry_seconds = _MIN_RETRY_SECONDS
        owner_file = Gio.File.new_for_path(os.path.join(endpoint.home, "owner.json"))
        self._owner_monitor = owner_file.monitor_file(Gio.FileMonitorFlags.NONE)
        self._owner_monitor.connect("changed", self._handle_owner_change)
        GLib.timeout_add_seconds(_UPDATE_POLL_SECONDS, self._poll_update)
        self._follow_events()

    def _follow_events(self) -> None:
        self._retry_source_id = 0
        self._follower = EventFollower(
            self.client,
            on_connect=self._handle_connect,
            on_disconnect=self._handle_disconnect,
            on_events=self._handle_events,
        )

    def _handle_connect(self) -> None:
        self._stale_task_ids.put(_ALL_TASKS)
        self._refresh()
        self._refresh_restores()

    def _load_restores(self) -> list[Event]:
        """Read restore events from the log. They precede a restart, so no stream has them."""
        recent = self.client.log(after=max(self.client.last_seq() - _RECENT_EVENT_COUNT, 0))
        return [
            event
            for event in recent
            if event.type == "backup.restored" and event.at >= self._started_at
        ]

    def _handle_events(self, events: list[Event]) -> None:
        for event in events:
            if event.type in _TASK_EVENTS and event.task:
                self._stale_task_ids.put(event.task)
            elif event.type.startswith("update."):
                self._refresh_update()
            elif event.type in ALERTS:
                self._state.alerts[event.type] = event
                self._on_change(self._state)
            elif event.type == "reset.failed":
                self._state.alerts.pop("reset.asked", None)
                self._on_change(self._state)
        if not self._stale_task_ids.empty():
            self._refresh()

    def _load_tasks(self) -> LoadResult:
        stale_ids = {self._stale_task_ids.get() for _ in range(self._stale_task_ids.qsize())}
        approvals = self.client.approvals(state="pending")
        if is_full_reload := _ALL_TASKS in stale_ids:
            tasks = self._iter_all_tasks()
        else:
            tasks = (task for task_id in stale_ids for task in self.client.tasks(prefix=task_id))
        stripped_tasks = [task.model_copy(update={"prompt": "", "summary": None}) for task in tasks]
        return LoadResult(stripped_tasks, is_full_reload, approvals)

    def _iter_all_tasks(self) -> Iterator[Task]:
        before = None
        while page := self.client.tasks(before=before, limit=_PAGE_SIZE):
            yield from page
            before = page[-1].seq

    def _apply_tasks(self, result: LoadResult) -> None:
        if self._follower is None:
            return
        self._retry_seconds = _MIN_RETRY_SECONDS
        self._state.status = "owner"
        self._state.update_tasks(result.tasks, is_full_reload=result.is_full_reload)
        self._state.approvals = result.approvals
        self._on_change(self._state)
        if result.is_full_reload:
            self._refresh_update()

    def _load_update(self) -> Update | None:
        with suppress(Refused):
            return self.client.update()
        return None

    def _apply_update(self, update: Update | None) -> None:
        if self._state.status == "owner":
            self._state.update = update
            self._on_change(self._state)

    def _poll_update(self) -> bool:
        if self._state.status == "owner":
            self._refresh_update()
        return True

    def _handle_disconnect(self, error: ClientError) -> None:
        if error.is_auth_error:
            self._handle_error(error)
        elif self._state.status != "guest":
            self._state.status = "offline"
            self._on_change(self._state)

    def _handle_error(self, error: ClientError) -> None:
        """Reconnect with exponential backoff if the account is not the owner's, to limit load."""
        if error.is_auth_error:
            self._state = WatcherState("guest")
        else:
            self._state.status = "offline"
            self._retry_seconds = _MIN_RETRY_SECONDS
        self._on_change(self._state)
        self._schedule_reconnect()

    def _schedule_reconnect(self) -> None:
        if self._follower:
            self._follower.close()
            self._follower = None
        if self._retry_source_id:
            GLib.source_remove(self._retry_source_id)
        self._retry_source_id = GLib.timeout_add_seconds(self._retry_seconds, self._follow_events)
        self._retry_seconds = min(self._retry_seconds * 2, _MAX_RETRY_SECONDS)

    def _handle_owner_change(self, *signal_arguments: object) -> None:
        self._retry_seconds = _MIN_RETRY_SECONDS
        self._schedule_reconnect()
