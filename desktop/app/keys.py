"""The dialog that adds a vault key, and the banner shown while no model key is set."""

from gi.repository import Adw

from box.errors import Invalid
from box.formatting.access import KEY_HINT, PROVIDERS
from box.models.vault import VaultKey
from desktop.app.base_window import BaseWindow
from desktop.app.forms import Form, create_combo_row, create_entry_row
from desktop.app.widgets import create_boxed_list, create_label
from desktop.bridge import Refresher


class KeyDialog(Form):
    def __init__(self, window: BaseWindow) -> None:
        super().__init__("Add a Key", "_Save", 460)
        self._window = window
        self._provider = create_combo_row("_Provider", [*PROVIDERS.values(), "Something else"])
        self._name = create_entry_row("_Name, such as ANTHROPIC_BASE_URL")
        self._name.set_visible(False)
        self._value = Adw.PasswordEntryRow(title="_Key", use_underline=True, activates_default=True)
        self._provider.connect(
            "notify::selected", lambda *_: self._name.set_visible(not self._get_provider_key_name())
        )
        self.fields.append(create_boxed_list([self._provider, self._name, self._value]))
        self.fields.append(create_label(KEY_HINT, "dim-label"))
        self.set_initial_focus(self._value)

    def submit_form(self) -> None:
        name, value = (
            self._get_provider_key_name() or self._name.get_text().strip(),
            self._value.get_text(),
        )
        if not (name and value.strip()):
            raise Invalid("incomplete", "Paste the key first." if name else "Give it a name.")
        self.send_request(
            lambda: self._window.connection.client.set_key(name, value), self._handle_saved
        )

    def _get_provider_key_name(self) -> str:
        return [*PROVIDERS, ""][self._provider.get_selected()]

    def _handle_saved(self, _: VaultKey) -> None:
        self._value.set_text("")
        self._window.show_toast("Key saved")


class KeyBanner(Adw.Bin):
    """Advisory only: the service decides whether a task can start."""

    def __init__(self, window: BaseWindow, button_label: str = "Add _Key…") -> None:
        self._banner = Adw.Banner(title="Agents need a model key", button_label=button_label)
        self._banner.set_button_style(Adw.BannerButtonStyle.SUGGESTED)
        self._banner.connect("button-clicked", lambda _: KeyDialog(window).present(window))
        super().__init__(child=self._banner)
        refresh = Refresher(window.connection.client.vault, self._update_visibility, lambda _: None)
        window.connection.refresh_on_events(
            self, refresh, lambda event: event.type.startswith("vault.")
        )

    def _update_visibility(self, keys: list[VaultKey]) -> None:
        self._banner.set_revealed(not any(key.runs_agents for key in keys))
