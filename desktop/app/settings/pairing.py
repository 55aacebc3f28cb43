"""The dialog that shows a pairing code, as text and as a QR code."""

import io
from typing import NamedTuple

from gi.repository import Adw, Gdk, GLib, Gtk
lazy import segno

from box.client import Client
from box.formatting.access import NO_NETWORK, SWITCH_IS_OFF, format_pairing_terms
from box.models.access import PairingCode
from box.models.events import Event
from desktop.app.base_window import BaseWindow
from desktop.app.widgets import (
    add_css_classes,
    create_label,
    create_scrolled_window,
    create_toolbar_view,
    create_vbox,
    set_accessible_name,
)

_QR_PIXELS = 200


class Invitation(NamedTuple):
    pairing: PairingCode
    qr_png: bytes
    """Empty if the service has no reachable network address."""


def create_invitation(client: Client, *, as_owner: bool) -> Invitation:
    """Start pairing and render the QR code. Blocks, so call it on a thread."""
    pairing, image = client.start_pairing(owner=as_owner), io.BytesIO()
    if pairing.link:
        segno.make_qr(pairing.link, error="m").save(image, kind="png", scale=12)
    return Invitation(pairing, image.getvalue())


class PairingDialog(Adw.Dialog):
    def __init__(self, window: BaseWindow, invitation: Invitation, is_port_closed: bool) -> None:
        super().__init__(title="Pair a Device", content_width=440)
        self._window = window
        pairing, png = invitation
        body = create_vbox(spacing=12, style="form")
        lines = [(pairing.code, "pairing-code"), (format_pairing_terms(pairing), "")]
        if is_port_closed or not png:
            body.append(create_label(SWITCH_IS_OFF if png else NO_NETWORK, "notice amber padded"))
        if png:
            body.append(_build_qr_image(png))
            instructions = (
                f"Scan this with the device's camera.\nOr open {pairing.address} on it, and enter:"
            )
            fingerprint_hint = "If the browser warns about the certificate, check its SHA-256:"
            lines = [(instructions, ""), *lines, (fingerprint_hint, "caption dim-label")]
            lines.append((pairing.fingerprint, "code dim-label"))
        for text, style in lines:
            body.append(create_label(text, style, xalign=0.5, justify=Gtk.Justification.CENTER))
        self.set_child(
            create_toolbar_view(create_scrolled_window(body, propagate_natural_height=True))
        )
        window.connection.add_listener(self, self._handle_events)
        GLib.timeout_add_seconds(
            pairing.expires_in, self._close_with_toast, "The pairing code ran out"
        )

    def _handle_events(self, events: list[Event] | None) -> None:
        for event in events or ():
            if event.type == "device.paired":
                self._close_with_toast(f"Paired {(event.model_extra or {}).get('name')}")

    def _close_with_toast(self, message: str) -> None:
        if self.get_mapped():
            self.close()
            self._window.show_toast(message)


def _build_qr_image(png: bytes) -> Gtk.Widget:
    qr = Gtk.Image(paintable=Gdk.Texture.new_from_bytes(GLib.Bytes.new(png)))
    qr.set_pixel_size(_QR_PIXELS)
    qr.set_halign(Gtk.Align.CENTER)
    qr.set_overflow(Gtk.Overflow.HIDDEN)
    return add_css_classes(set_accessible_name(qr, "QR code"), "qr")
