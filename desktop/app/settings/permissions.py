from functools import partial
from os.path import isdir
from threading import Lock

from box.formatting import parse_hosts
from box.models.settings import Settings
from desktop.app.base_window import BaseWindow
from desktop.app.directories import DirectoryList
from desktop.app.settings.page import SavedEntry, SettingsPage
from desktop.app.widgets import create_label

_UNRESTRICTED_HINT = "Any folder in your home. Once you add folders here, only those are allowed."
_RESTRICTED_HINT = "Only these, and the folders inside them, even in your home."


class PermissionsPage(SettingsPage):
    def __init__(self, window: BaseWindow) -> None:
        super().__init__(window)
        self._save_lock = Lock()
        self._hint = create_label("", "dim-label")
        self._directory_list = DirectoryList(window, self._handle_list_change)
        self._hosts = SavedEntry("_Hosts, such as example.com", self._save_hosts)
        self.add_section("Folders that agents may be given", self._hint, self._directory_list)
        hint = (
            "Besides these, a task reaches only its model provider. Each can be given its own list."
        )
        self.add_section("Hosts that a new task may reach", self._hosts, hint=hint)
        self.bind_state(self._read_state, lambda state: self._show_state(*state), "settings.")

    def _read_state(self) -> tuple[Settings, frozenset[str]]:
        settings = self.client.settings()
        missing = (path for path in settings.agent_folders if not isdir(path))
        return settings, frozenset(missing)

    def _show_state(self, settings: Settings, missing: frozenset[str]) -> None:
        self._hint.set_label(_RESTRICTED_HINT if settings.agent_folders else _UNRESTRICTED_HINT)
        self._directory_list.set_directories(settings.agent_folders, missing)
        self._hosts.set_saved_text(", ".join(settings.default_hosts))

    def _handle_list_change(self, directories: list[str]) -> None:
        displayed = self._directory_list.directories
        if directories != displayed:
            self._edit_directories(
                [path for path in directories if path not in displayed],
                set(displayed) - set(directories),
            )

    def _edit_directories(
        self, added: list[str], removed: set[str], *, allow_empty: bool = False
    ) -> None:
        """Apply the edit to the stored list, since the displayed list may be stale."""

        def save() -> bool:
            with self._save_lock:
                stored = self.client.settings().agent_folders
                directories = [
                    path for path in dict.fromkeys(stored + added) if path not in removed
                ]
                if stored and not (directories or allow_empty):
                    return False
                self.client.change_settings({"agentFolders": directories})
                return True

        def report_result(is_saved: bool) -> None:
            if is_saved:
                self.window.show_toast("Saved")
            else:
                text = "With no folder on the list, agents may be given any folder in your home."
                on_confirm = partial(self._edit_directories, added, removed, allow_empty=True)
                self.window.request_confirmation(
                    "Remove the Last Folder?", text, "_Remove", on_confirm
                )

        self.send_change(save, on_success=report_result)

    def _save_hosts(self, text: str) -> None:
        hosts = parse_hosts(text)
        self.send_change(lambda: self.client.change_settings({"defaultHosts": hosts}), "Saved")
