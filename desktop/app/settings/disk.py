from functools import partial

from gi.repository import Gtk

from box.client import Client
from box.formatting.disk import describe_encryption
from box.models.disk import Disk
from desktop.app.base_window import BaseWindow
from desktop.app.settings.page import SettingsPage
from desktop.app.widgets import Slot, create_action_row, create_boxed_list, create_button


class DiskPage(SettingsPage):
    def __init__(self, window: BaseWindow) -> None:
        super().__init__(window)
        encryption_slot = Slot()
        self.add_section("Encryption", encryption_slot)
        text = "These open in your browser."
        portal_row = create_action_row(
            "Back up, restore or reset", text, create_button("_Open Portal", self._open_portal)
        )
        self.add_section("Backup", create_boxed_list([portal_row]))
        self.bind_state(
            self.client.disk, partial(encryption_slot.update_child, _build_encryption_list)
        )

    def _open_portal(self) -> None:
        def launch_portal(portal_url: str) -> None:
            self.window.launch_uri(f"{portal_url}/settings/backup", "x-scheme-handler/http")

        self.window.run_request(
            partial(_get_local_portal_url, self.client), launch_portal, "The Portal Was Not Opened"
        )


def _get_local_portal_url(client: Client) -> str:
    with client.endpoint.connect() as connection:
        return f"http://127.0.0.1:{connection.getpeername()[1]}"


def _build_encryption_list(disk: Disk) -> Gtk.Widget:
    label, description, is_encrypted = describe_encryption(disk)
    icon = "channel-secure-symbolic" if is_encrypted else "channel-insecure-symbolic"
    return create_boxed_list([create_action_row(label, disk.warning or description, icon=icon)])
