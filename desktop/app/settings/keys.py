from functools import partial

from gi.repository import Gtk

from box.formatting import format_age
from box.formatting.access import PROVIDERS
from box.models.vault import VaultKey
from desktop.app.base_window import BaseWindow
from desktop.app.keys import KeyDialog
from desktop.app.settings.page import SettingsPage
from desktop.app.widgets import (
    Slot,
    create_action_row,
    create_boxed_list,
    create_button,
    create_icon_button,
)


class KeysPage(SettingsPage):
    def __init__(self, window: BaseWindow) -> None:
        super().__init__(window)
        self._keys = Slot()
        add_button = create_button(
            "Add _Key…", lambda: KeyDialog(window).present(window), "suggested-action"
        )
        add_button.set_halign(Gtk.Align.END)
        hint = "The box adds a key to an agent's requests. Agents never see it."
        self.add_section("In the vault", self._keys, add_button, hint=hint)
        self.bind_state(
            self.client.vault, partial(self._keys.update_child, self._build_list), "vault."
        )

    def _build_list(self, keys: list[VaultKey]) -> Gtk.Widget:
        return create_boxed_list(
            [*map(self._build_row, keys)]
            or [create_action_row("No keys yet", "Agents need one to work.")]
        )

    def _build_row(self, key: VaultKey) -> Gtk.Widget:
        saved = f"Saved {format_age(key.set_at)}" if key.set_at else "Written into the vault's file"
        subtitle = f"{PROVIDERS[key.name]} · {saved}" if key.name in PROVIDERS else saved
        remove_button = create_icon_button(
            "user-trash-symbolic", f"Remove {key.name}", partial(self._confirm_removal, key)
        )
        return create_action_row(key.name, subtitle, remove_button, icon="dialog-password-symbolic")

    def _confirm_removal(self, key: VaultKey) -> None:
        self.window.request_confirmation(
            "Remove This Key?",
            f"Agents that need {key.name} stop working until you add it again.",
            "_Remove Key",
            lambda: self.send_change(lambda: self.client.remove_key(key.name), "Key removed"),
        )
