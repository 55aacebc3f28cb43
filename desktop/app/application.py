"""The primary instance. A second `gurtos-app` forwards its arguments to it and exits."""

import os
from pathlib import Path

from gi.repository import Adw, Gdk, Gio, GLib, Gtk

from box import __version__
from desktop.app import APP_ID
from desktop.app.arguments import SETTINGS_PAGES, parse_arguments

# A secondary instance needs none of these modules.
lazy from desktop.app.base_window import BaseWindow
lazy from desktop.app.connection import Connection
lazy from desktop.app.settings.window import SettingsWindow
lazy from desktop.app.task.viewer import remove_copies
lazy from desktop.app.widgets import add_actions
lazy from desktop.app.window import MainWindow

_SHORTCUTS = {
    "app.quit": "<Control>q",
    "app.settings": "<Control>comma",
    "win.new-task": "<Control>n",
    "win.search": "<Control>f",
    "window.close": "<Control>w",
}


class Application(Adw.Application):
    def __init__(self) -> None:
        super().__init__(application_id=APP_ID, flags=Gio.ApplicationFlags.HANDLES_COMMAND_LINE)
        GLib.set_prgname(APP_ID)
        GLib.set_application_name("GurtOS")

    def do_startup(self) -> None:
        Adw.Application.do_startup(self)
        remove_copies()  # A logout skips `do_shutdown`.
        self._connection = Connection()
        Gtk.Window.set_default_icon_name(APP_ID)
        _load_style()
        actions = {"settings": self._show_settings, "about": self._show_about, "quit": self.quit}
        add_actions(self, actions)
        for action, accelerator in _SHORTCUTS.items():
            self.set_accels_for_action(action, [accelerator])

    def do_shutdown(self) -> None:
        self._connection.close()
        remove_copies()
        Adw.Application.do_shutdown(self)

    def do_activate(self) -> None:
        self._present_window(MainWindow)

    def do_command_line(self, command_line: Gio.ApplicationCommandLine) -> int:
        options = parse_arguments(command_line.get_arguments()[1:])
        if options.settings:
            self._show_settings(options.settings)
        elif options.new is not None:
            cwd = command_line.get_cwd() or "/"
            directories = [os.path.join(cwd, os.path.expanduser(path)) for path in options.new]
            self._present_window(MainWindow).show_new_task_dialog(directories)
        elif options.keep:
            self._present_window(MainWindow).show_task(options.keep).keep_all(options.keep)
        elif options.undo:
            page = self._present_window(MainWindow).show_task(options.undo)
            page.controller.confirm_undo(options.undo)
        elif options.task:
            self._present_window(MainWindow).show_task(options.task)
        else:
            self.activate()
        command_line.done()
        return 0

    def _present_window[W: BaseWindow](self, window_class: type[W]) -> W:
        existing = (window for window in self.get_windows() if isinstance(window, window_class))
        window = next(existing, None) or window_class(self, self._connection)
        window.present()
        return window

    def _show_settings(self, page: str = SETTINGS_PAGES[0]) -> None:
        self._present_window(SettingsWindow).show_page(page)

    def _show_about(self) -> None:
        Adw.AboutDialog(
            application_name="GurtOS",
            application_icon=APP_ID,
            version=__version__,
            comments="Agents work on a copy. Nothing is final until you say so.",
        ).present(self.get_active_window())


def _load_style() -> None:
    css_provider, display = Gtk.CssProvider(), Gdk.Display.get_default()
    assert display
    css_provider.load_from_path(str(Path(__file__).with_name("style.css")))
    priority = Gtk.STYLE_PROVIDER_PRIORITY_APPLICATION
    Gtk.StyleContext.add_provider_for_display(display, css_provider, priority)
