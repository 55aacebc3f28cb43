"""A dialog that sends a request, and stays open to show the error if the request fails."""

from collections.abc import Callable

from gi.repository import Adw, GLib, Gtk

from box.errors import BoxError
from desktop.app.widgets import (
    ErrorNotice,
    create_button,
    create_scrolled_window,
    create_toolbar_view,
    create_vbox,
)
from desktop.bridge import run_in_background


class Form(Adw.Dialog):
    def __init__(self, title: str, submit_label: str, width: int) -> None:
        super().__init__(title=title, content_width=width)
        self.error_notice = ErrorNotice()
        self.fields = create_vbox(self.error_notice, spacing=18, style="form")
        self._scroller = create_scrolled_window(self.fields, propagate_natural_height=True)
        self._submit_button = create_button(submit_label, self._handle_submit, "suggested-action")
        self._spinner = Adw.Spinner(visible=False)
        header = Adw.HeaderBar(show_start_title_buttons=False, show_end_title_buttons=False)
        header.pack_start(create_button("_Cancel", self.close))
        header.pack_end(self._submit_button)
        header.pack_end(self._spinner)
        self.view = create_toolbar_view(self._scroller, header)
        self.set_child(self.view)
        self.set_default_widget(self._submit_button)
        shortcuts = Gtk.ShortcutController(propagation_phase=Gtk.PropagationPhase.CAPTURE)
        trigger = Gtk.ShortcutTrigger.parse_string("<Control>Return|<Control>KP_Enter")
        action = Gtk.CallbackAction.new(lambda *_: self._handle_submit())
        shortcuts.add_shortcut(Gtk.Shortcut(trigger=trigger, action=action))
        self.add_controller(shortcuts)

    def set_initial_focus(self, field: Gtk.Widget) -> None:
        def focus_field() -> None:
            field.grab_focus()

        self.set_focus(field)
        # In a narrow window the dialog is a bottom sheet, which grabs the focus on opening.
        field.connect("map", lambda _: GLib.idle_add(focus_field))

    def submit_form(self) -> None:
        """Validate the fields and call `send_request`. A raised `BoxError` is shown in the form."""
        raise NotImplementedError

    def send_request[T](self, request: Callable[[], T], on_success: Callable[[T], object]) -> None:
        def handle_success(result: T) -> None:
            self._set_busy(False)
            self.close()
            on_success(result)

        self._set_busy(True)
        run_in_background(request, handle_success, self.show_error)

    def show_error(self, error: BoxError) -> None:
        self._set_busy(False)
        self.error_notice.set_message(str(error))
        self._scroller.get_vadjustment().set_value(0)

    def _handle_submit(self) -> bool:
        if self._submit_button.get_sensitive():
            self.error_notice.set_message(None)
            try:
                self.submit_form()
            except BoxError as error:
                self.show_error(error)
        return True

    def _set_busy(self, is_busy: bool) -> None:
        self._submit_button.set_sensitive(not is_busy)
        self._spinner.set_visible(is_busy)
        self.set_can_close(not is_busy)


def create_entry_row(title: str) -> Adw.EntryRow:
    return Adw.EntryRow(title=title, use_underline=True, activates_default=True)


def create_combo_row(title: str, options: list[str]) -> Adw.ComboRow:
    return Adw.ComboRow(title=title, use_underline=True, model=Gtk.StringList.new(options))
