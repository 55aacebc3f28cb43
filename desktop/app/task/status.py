"""Icons and the badge for a task's status."""

from gi.repository import Gtk

from box.formatting.tasks import Status
from desktop.app.widgets import create_hbox

ICONS = {
    "bell": "dialog-question-symbolic",
    "check": "object-select-symbolic",
    "clock": "document-open-recent-symbolic",
    "eye": "view-reveal-symbolic",
    "spinner": "media-playback-start-symbolic",
    "undo": "edit-undo-symbolic",
    "warning": "dialog-warning-symbolic",
}


def build_status_badge(status: Status) -> Gtk.Widget:
    parts = Gtk.Image(icon_name=ICONS[status.icon]), Gtk.Label(label=status.label)
    return create_hbox(*parts, style=f"status {status.tone}", spacing=6, valign=Gtk.Align.CENTER)
