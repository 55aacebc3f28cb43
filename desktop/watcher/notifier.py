"""Shows notifications for the watcher's state, and handles their actions."""

import time
from functools import partial

from gi.repository import Gio

from box.client import Client, ClientError
from box.formatting import escape_single_line
from desktop.bridge import run_in_background
from desktop.watcher.formatting import AppArguments, Notification, build_notifications
from desktop.watcher.notifications import NotificationManager
from desktop.watcher.state import WatcherState

# The next approval appears under the pointer, where a double click would approve it unread.
_DOUBLE_CLICK_SECONDS = 0.6


class Notifier:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._manager = NotificationManager(self._handle_action)
        self._notifications: list[Notification] = []
        self._errors: list[Notification] = []
        self._last_action_time = 0.0

    def show_state(self, state: WatcherState) -> None:
        self._notifications = build_notifications(state)
        self._manager.set_notifications([*self._errors, *self._notifications])

    def _handle_action(self, notification: Notification, action: str, token: str) -> None:
        previous_time, self._last_action_time = self._last_action_time, time.monotonic()
        if action == "approve" and self._last_action_time - previous_time < _DOUBLE_CLICK_SECONDS:
            self._manager.resend_notification(notification)
        elif notification.approval_id and action in ("approve", "deny"):
            self._set_errors([])
            send_answer = partial(
                self._client.answer, notification.approval_id, approved=action == "approve"
            )
            run_in_background(
                send_answer, lambda approval: None, partial(self._handle_answer_error, notification)
            )
        else:
            _open_app(notification.app_arguments, token)

    def _handle_answer_error(self, notification: Notification, error: ClientError) -> None:
        outcome = "was not taken" if error.changed_nothing else "may not have arrived"
        heading, text = f"Your answer {outcome}", escape_single_line(error.error)
        self._set_errors([Notification(heading, text, notification.app_arguments)])
        self._manager.resend_notification(notification)

    def _set_errors(self, errors: list[Notification]) -> None:
        self._errors = errors
        self._manager.set_notifications([*errors, *self._notifications])


def _open_app(arguments: AppArguments, token: str) -> None:
    launcher = Gio.SubprocessLauncher()
    launcher.setenv("XDG_ACTIVATION_TOKEN", token, True)
    launcher.spawnv(["gurtos-app", *arguments])
