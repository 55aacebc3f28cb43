from functools import partial

from gi.repository import Adw, Gtk

from box.formatting import format_age
from box.models.access import Device
from box.models.network import Network
from desktop.app.base_window import BaseWindow
from desktop.app.settings.page import SettingsPage
from desktop.app.settings.pairing import PairingDialog, create_invitation
from desktop.app.widgets import (
    Slot,
    create_action_row,
    create_boxed_list,
    create_button,
    set_accessible_name,
)


class DevicesPage(SettingsPage):
    def __init__(self, window: BaseWindow) -> None:
        super().__init__(window)
        self._is_port_closed = False
        self._network_switch = Adw.SwitchRow(
            title="Let phones connect",
            subtitle="Opens port 7700 to private networks, such as your Wi-Fi at home",
        )
        self._toggle_handler = self._network_switch.connect(
            "notify::active", lambda *_: self._switch_network()
        )
        self._owner_switch = Adw.SwitchRow(
            title="It is mine, with all of the owner's rights",
            subtitle="Otherwise it sees only workspaces, and never your folders, keys or settings",
        )
        pair_button = create_button(
            "_Show Pairing Code", self._start_pairing, "suggested-action", halign=Gtk.Align.END
        )
        self._devices = Slot()
        self._network_section = self.add_section(
            "Network", create_boxed_list([self._network_switch])
        )
        self._network_section.set_visible(False)
        self.add_section(
            "Pair a phone or computer", create_boxed_list([self._owner_switch]), pair_button
        )
        self.add_section("Paired devices", self._devices)
        self.bind_state(
            self._read_state, lambda state: self._show_state(*state), "device.", "network."
        )

    def _read_state(self) -> tuple[Network, list[Device]]:
        return self.client.network(), self.client.devices()

    def _show_state(self, network: Network, devices: list[Device]) -> None:
        self._is_port_closed = network.supported and not network.open
        self._network_section.set_visible(network.supported)
        with self._network_switch.handler_block(self._toggle_handler):
            self._network_switch.set_active(network.open)
        self._devices.update_child(
            self._build_list, [device for device in devices if not device.revoked]
        )

    def _switch_network(self) -> None:
        self.send_change(partial(self.client.switch_network, self._network_switch.get_active()))

    def _start_pairing(self) -> None:
        self.window.run_request(
            partial(create_invitation, self.client, as_owner=self._owner_switch.get_active()),
            lambda invitation: PairingDialog(self.window, invitation, self._is_port_closed).present(
                self.window
            ),
            "No Code Was Made",
        )

    def _build_list(self, devices: list[Device]) -> Gtk.Widget:
        return create_boxed_list(
            [*map(self._build_row, devices)] or [create_action_row("No devices are paired")]
        )

    def _build_row(self, device: Device) -> Gtk.Widget:
        revoke_button = set_accessible_name(
            create_button("Revoke…", partial(self._confirm_revoke, device)), f"Revoke {device.name}"
        )
        role = "Owner" if device.owner else "Workspaces only"
        subtitle = f"{role} · Paired {format_age(device.paired_at)}"
        return create_action_row(device.name, subtitle, revoke_button, icon="phone-symbolic")

    def _confirm_revoke(self, device: Device) -> None:
        self.window.request_confirmation(
            "Revoke This Device?",
            f"“{device.name}” is cut off at once, and needs a new code to come back.",
            "_Revoke Device",
            lambda: self.send_change(lambda: self.client.revoke(device.id), "Device revoked"),
        )
