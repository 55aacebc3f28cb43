"""The base class of both windows: a collapsible sidebar, toasts, alerts and connection errors."""

from collections.abc import Callable

from gi.repository import Adw, Gio, GLib, Gtk

from box.client import ClientError, Refused
from box.formatting import escape_control_characters, escape_single_line
from desktop.app.connection import Connection
from desktop.app.widgets import (
    Action,
    create_breakpoint,
    create_toolbar_view,
    set_status_page,
    truncate_text,
)
from desktop.bridge import run_in_background


class BaseWindow(Adw.ApplicationWindow):
    def __init__(self, application: Gtk.Application, connection: Connection) -> None:
        super().__init__(application=application, width_request=360, height_request=360)
        self.connection = connection
        self.split_view = Adw.NavigationSplitView()
        self._error_page = Adw.StatusPage()
        self._stack = Gtk.Stack(hhomogeneous=False, vhomogeneous=False)
        self._stack.add_named(create_toolbar_view(Adw.Spinner()), "connecting")
        self._stack.add_named(create_toolbar_view(self._error_page), "error")
        self._stack.add_named(self.split_view, "content")
        self._toast_overlay = Adw.ToastOverlay(child=self._stack)
        self.set_content(self._toast_overlay)
        narrow_breakpoint = create_breakpoint(700)
        narrow_breakpoint.add_setter(self.split_view, "collapsed", True)
        self.add_breakpoint(narrow_breakpoint)
        connection.add_listener(self, lambda _: self._show_state())

    def run_request[T](
        self, request: Callable[[], T], on_success: Callable[[T], object], error_heading: str
    ) -> None:
        """Run `request` on a thread. If it fails, show an alert titled `error_heading`."""
        run_in_background(
            request, on_success, lambda error: self.show_alert(error_heading, error.error)
        )

    def launch_uri(self, uri: str, media_type: str) -> None:
        """Open `uri` in the default app for `media_type`, without sniffing its content."""

        def finish_launch(app: Gio.AppInfo, result: Gio.AsyncResult) -> None:
            try:
                app.launch_uris_finish(result)
            except GLib.Error as error:
                self.show_alert("Nothing Was Opened", error.message)

        def launch_app(app: Gio.AppInfo | None) -> None:
            if app:
                context = self.get_display().get_app_launch_context()
                app.launch_uris_async([uri], context, None, finish_launch)
            else:
                self.show_alert(
                    "Nothing Was Opened", f"No app on this computer opens {media_type}."
                )

        self.run_request(
            lambda: Gio.AppInfo.get_default_for_type(media_type, False),
            launch_app,
            "Nothing Was Opened",
        )

    def show_toast(self, text: str) -> None:
        toast = Adw.Toast(use_markup=False, timeout=3)
        toast.set_title(escape_single_line(text))
        self._toast_overlay.dismiss_all()
        self._toast_overlay.add_toast(toast)

    def show_alert(self, heading: str, text: str, extra_child: Gtk.Widget | None = None) -> None:
        dialog = Adw.AlertDialog(
            heading=heading, body=escape_control_characters(truncate_text(text, 2000))
        )
        dialog.set_extra_child(extra_child)
        dialog.add_response("close", "_Close")
        dialog.present(self)

    def request_confirmation(
        self,
        heading: str,
        text: str,
        confirm_label: str,
        on_confirm: Action,
        extra_child: Gtk.Widget | None = None,
    ) -> None:
        """Call `on_confirm` if the user confirms. Enter and Escape both cancel."""
        dialog = Adw.AlertDialog(heading=heading, body=escape_control_characters(text))
        dialog.set_extra_child(extra_child)
        dialog.add_response("cancel", "_Cancel")
        dialog.add_response("agree", confirm_label)
        dialog.set_response_appearance("agree", Adw.ResponseAppearance.DESTRUCTIVE)
        dialog.set_default_response("cancel")
        dialog.set_close_response("cancel")
        dialog.connect("response::agree", lambda *_: on_confirm())
        dialog.present(self)

    def _show_state(self) -> None:
        if error := self.connection.error:
            set_status_page(self._error_page, *_describe_error(error))
        state = "content" if self.connection.is_connected else "error" if error else "connecting"
        self._stack.set_visible_child_name(state)


def _describe_error(error: ClientError) -> tuple[str, str, str]:
    if error.is_auth_error:
        return (
            "system-users-symbolic",
            "This Account Is Not the Owner",
            "Only the owner of this computer can give folders to agents and decide on their work. "
            "Log in with the account that was made when it was set up.",
        )
    if isinstance(error, Refused):
        return "dialog-warning-symbolic", "The Box Does Not Answer", error.error
    return (
        "system-run-symbolic",
        "The Box Is Not Running",
        "The service that runs agents is stopped or still starting. This window comes back by "
        "itself. If it does not, run “sudo systemctl start box” in a terminal.",
    )
