"""An editable list of directories, with a text entry and a file dialog."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import cast

from gi.repository import Adw, Gio, GLib, Gtk

from box.formatting import abbreviate_own_home
from desktop.app.widgets import create_action_row, create_boxed_list, create_icon_button


class DirectoryList(Adw.Bin):
    def __init__(self, window: Gtk.Window, on_change: Callable[[list[str]], object]) -> None:
        """`on_change` receives the requested list, which shows once passed to `set_directories`."""
        self.directories: list[str] = []
        self._missing: frozenset[str] = frozenset()
        self._window, self._on_change = window, on_change
        self._rows: list[Adw.ActionRow] = []
        self.entry = Adw.EntryRow(title="Add a _folder, such as ~/Documents", use_underline=True)
        self.entry.add_suffix(
            create_icon_button("folder-open-symbolic", "Choose Folders…", self._open_file_dialog)
        )
        self.entry.connect("entry-activated", lambda _: on_change(self.get_pending_directories()))
        self._list = create_boxed_list([self.entry])
        super().__init__(child=self._list)

    def get_pending_directories(self) -> list[str]:
        text = self.entry.get_text().strip()
        if text[:1] in ("'", '"') and text[0] == text[-1]:
            text = text[1:-1]
        if text.startswith("file://"):
            text = Gio.File.new_for_uri(text).get_path() or text
        return self._merge_directories([text] if text else [])

    def set_directories(
        self, directories: list[str], missing: frozenset[str] = frozenset()
    ) -> None:
        if (directories, missing) == (self.directories, self._missing):
            return
        self._missing = missing
        if len(directories) > len(self.directories):
            self.entry.set_text("")
        for old_row in self._rows:
            self._list.remove(old_row)
        self.directories, self._rows = (
            directories,
            [self._build_row(directory) for directory in directories],
        )
        for index, new_row in enumerate(self._rows):
            self._list.insert(new_row, index)

    def _build_row(self, directory: str) -> Adw.ActionRow:
        name = abbreviate_own_home(directory)
        remove_button = create_icon_button(
            "window-close-symbolic", f"Remove {name}", partial(self._remove_directory, directory)
        )
        subtitle = "There is no such folder" if directory in self._missing else ""
        return create_action_row(name, subtitle, remove_button, icon="folder-symbolic")

    def _remove_directory(self, directory: str) -> None:
        self.entry.grab_focus()
        self._on_change([path for path in self.directories if path != directory])

    def _merge_directories(self, added: list[str]) -> list[str]:
        return list(dict.fromkeys(self.directories + added))

    def _open_file_dialog(self) -> None:
        def handle_selection(dialog: Gtk.FileDialog, result: Gio.AsyncResult) -> None:
            with suppress(GLib.Error):  # The dialog was cancelled.
                files = cast(list[Gio.File], dialog.select_multiple_folders_finish(result))
                self._on_change(
                    self._merge_directories([file.get_path() or file.get_uri() for file in files])
                )

        Gtk.FileDialog(title="Choose Folders").select_multiple_folders(
            self._window, None, handle_selection
        )
