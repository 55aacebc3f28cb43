"""The base class of the Settings pages, which load state, send a change and reload."""

from collections.abc import Callable

from gi.repository import Adw, Gtk

from box.client import ClientError, Refused
from desktop.app.base_window import BaseWindow
from desktop.app.widgets import (
    ErrorNotice,
    create_boxed_list,
    create_label,
    create_scrolled_window,
    create_section,
    create_vbox,
)
from desktop.bridge import Refresher, run_in_background


class SettingsPage(Adw.Bin):
    def __init__(self, window: BaseWindow) -> None:
        self.window, self.client = window, window.connection.client
        self.error_notice = ErrorNotice()
        self._groups = create_vbox(self.error_notice, spacing=24, style="form")
        self._scroller = create_scrolled_window(Adw.Clamp(child=self._groups, maximum_size=640))
        super().__init__(child=self._scroller)

    def bind_state[T](
        self, read: Callable[[], T], show: Callable[[T], object], *type_prefixes: str
    ) -> None:
        """Load with `read` and render with `show`, again after each event in `type_prefixes`."""
        self.refresh_state = Refresher(read, show, self._handle_read_error)
        self.window.connection.refresh_on_events(
            self, self.refresh_state, lambda event: event.type.startswith(type_prefixes)
        )

    def add_section(self, heading: str, *children: Gtk.Widget, hint: str = "") -> Gtk.Widget:
        group = create_section(
            heading, *([create_label(hint, "dim-label")] if hint else []), *children
        )
        self._groups.append(group)
        return group

    def send_change[T](
        self,
        request: Callable[[], T],
        success_message: str = "",
        on_success: Callable[[T], object] = lambda _: None,
    ) -> None:
        def handle_success(result: T) -> None:
            finish_request(None)
            on_success(result)

        def finish_request(error: ClientError | None) -> None:
            if error:
                self.show_error(error.error)
            elif success_message:
                self.window.show_toast(success_message)
            self.refresh_state()

        self.error_notice.set_message(None)
        run_in_background(request, handle_success, finish_request)

    def show_error(self, message: str) -> None:
        self.error_notice.set_message(message)
        self._scroller.get_vadjustment().set_value(0)

    def _handle_read_error(self, error: ClientError) -> None:
        if isinstance(error, Refused):
            self.show_error(error.error)


class SavedEntry(Adw.Bin):
    """A text setting. A reload never overwrites unsaved input."""

    def __init__(self, title: str, on_save: Callable[[str], object]) -> None:
        self._row = Adw.EntryRow(title=title, use_underline=True, show_apply_button=True)
        self._row.connect("apply", lambda _: self._save_text(on_save))
        self._saved_text = ""
        super().__init__(child=create_boxed_list([self._row]))

    def set_saved_text(self, text: str) -> None:
        if self._row.get_text() == self._saved_text != text:
            self._saved_text = text
            # Otherwise the row treats `set_text` as user input, and shows its apply button.
            self._row.set_show_apply_button(False)
            self._row.set_text(text)
            self._row.set_show_apply_button(True)

    def _save_text(self, on_save: Callable[[str], object]) -> None:
        self._saved_text = self._row.get_text()
        on_save(self._saved_text)
