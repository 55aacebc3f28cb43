"""Synchronizes the notification server with a list of notifications."""

import html
import logging
import re
from collections.abc import Callable
from typing import Any

from gi.repository import Gio, GLib

from desktop.watcher.formatting import Notification

_SERVER_NAME = "org.freedesktop.Notifications"
_APP_ID = "org.gurtos.App"
_URGENCY_NORMAL, _URGENCY_CRITICAL = 1, 2
_RETRY_SECONDS = 2
# GNOME Shell turns URL-like text into links. A word joiner at these offsets prevents that.
_URL_BREAK_PATTERN = re.compile(r"(?=/)|(?<=www)", re.IGNORECASE)

logger = logging.getLogger(__name__)


class NotificationManager:
    def __init__(self, on_action: Callable[[Notification, str, str], None]) -> None:
        """`on_action` receives the notification, the action's name and an XDG activation token."""
        self._on_action = on_action
        self._requested: list[Notification] = []
        self._sent: set[Notification] = set()
        self._visible: dict[int, Notification] = {}
        self._activation_token = ""
        self._settings = Gio.Settings.new("org.gnome.desktop.notifications")
        flags = Gio.DBusProxyFlags.DO_NOT_AUTO_START | Gio.DBusProxyFlags.DO_NOT_LOAD_PROPERTIES
        self._server: Any = Gio.DBusProxy.new_for_bus_sync(
            Gio.BusType.SESSION,
            flags,
            None,
            _SERVER_NAME,
            "/org/freedesktop/Notifications",
            _SERVER_NAME,
        )
        self._server.connect("g-signal", self._handle_signal)
        self._server.connect("notify::g-name-owner", self._handle_server_change)

    def set_notifications(self, notifications: list[Notification]) -> None:
        """Show exactly `notifications`, except those that the owner has dismissed."""
        self._requested = notifications
        self._sync_notifications()

    def resend_notification(self, notification: Notification) -> None:
        self._sent.discard(notification)
        self._sync_notifications()

    def _sync_notifications(self) -> None:
        self._sent &= set(self._requested)
        for notification_id, notification in list(self._visible.items()):
            if notification not in self._sent:
                del self._visible[notification_id]
                self._server.CloseNotification(
                    "(u)", notification_id, result_handler=lambda *_: None
                )
        for notification in self._requested:
            if notification not in self._sent and self._server.get_name_owner():
                self._sent.add(notification)
                self._send_notification(notification)

    def _send_notification(self, notification: Notification) -> None:
        actions = ["default", "Open"]
        if notification.approval_id:
            # Offer Approve only if the question is shown untruncated.
            last_action = (
                ["approve", "Approve"] if notification.is_complete else ["read", "Read It All…"]
            )
            actions += ["deny", "Deny", *last_action]
        # Critical urgency keeps the banner open, but also overrides Do Not Disturb.
        is_critical = notification.approval_id and self._settings.get_boolean("show-banners")
        hints = {
            "desktop-entry": GLib.Variant("s", _APP_ID),
            "urgency": GLib.Variant("y", _URGENCY_CRITICAL if is_critical else _URGENCY_NORMAL),
        }
        body = html.escape(
            _URL_BREAK_PATTERN.sub("\N{WORD JOINER}", notification.text), quote=False
        )
        heading = notification.heading.replace("<", "under ")  # As in <$0.01.
        arguments = ("GurtOS", 0, _APP_ID, heading, body, actions, hints, -1)
        self._server.Notify(
            "(susssasa{sv}i)",
            *arguments,
            result_handler=self._handle_notify_reply,
            user_data=notification,
        )

    def _handle_notify_reply(
        self, server: object, result: int | Exception, notification: Notification
    ) -> None:
        if isinstance(result, Exception):
            logger.warning("Could not show a notification: %s", result)
            GLib.timeout_add_seconds(_RETRY_SECONDS, self.resend_notification, notification)
        else:
            self._visible[result] = notification
            self._sync_notifications()

    def _handle_signal(self, server: object, sender: str, signal: str, parameters: Any) -> None:
        notification_id, value = parameters
        if notification_id not in self._visible:
            return
        if signal == "ActivationToken":
            self._activation_token = value
        elif signal == "ActionInvoked":
            self._on_action(self._visible.pop(notification_id), value, self._activation_token)
        elif signal == "NotificationClosed":
            del self._visible[notification_id]

    def _handle_server_change(self, *signal_arguments: object) -> None:
        self._sent -= set(self._visible.values())
        self._visible.clear()
        self._sync_notifications()
