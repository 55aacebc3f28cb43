"""The row of one changed file: its checkbox, names, status and Open buttons."""

from collections.abc import Callable

from gi.repository import Adw, Gtk

from box.formatting import escape_single_line
from box.formatting.changes import describe_file, is_viewable
from box.models.files import FileDiff
from desktop.app.task.review import Review
from desktop.app.task.selection import Selection
from desktop.app.task.viewer import Side
from desktop.app.widgets import (
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    set_accessible_name,
)

_TONES = {"added": "green", "modified": "blue", "deleted": "red", "renamed": "violet"}

type OpenFile = Callable[[str, Side], None]


class FileRow(Gtk.Box):
    def __init__(self, selection: Selection, open_file: OpenFile) -> None:
        super().__init__(spacing=9, css_classes=["file"])
        self._path = ""
        self._selection, self._open_file = selection, open_file
        self._rendered_state: object = None
        self._checkbox = Gtk.CheckButton(valign=Gtk.Align.CENTER)
        self._toggle_handler = self._checkbox.connect(
            "toggled", lambda checkbox: selection.set_selected([self._path], checkbox.get_active())
        )
        self._old_name, self._name = create_label("", "dim-label"), create_label()
        self._details = create_label("", "caption")
        self._status = Gtk.Label(justify=Gtk.Justification.RIGHT)
        self._open_buttons: list[Gtk.Widget] = []
        self._suffix_box = create_hbox(self._status, spacing=9)
        # A name is never truncated, since any part of it may matter. The rest wraps below it.
        wrap_box = Adw.WrapBox(
            child_spacing=9, line_spacing=3, hexpand=True, justify_last_line=True
        )
        wrap_box.set_justify(Adw.JustifyMode.SPREAD)
        wrap_box.set_valign(Gtk.Align.CENTER)
        wrap_box.append(
            create_vbox(self._old_name, self._name, self._details, valign=Gtk.Align.CENTER)
        )
        wrap_box.append(self._suffix_box)
        self.append(self._checkbox)
        self.append(wrap_box)

    def show_file(self, file: FileDiff, review: Review) -> None:
        self._path, selection = file.path, self._selection
        is_keepable = file.path in selection.keepable
        is_selected = file.path not in selection.deselected
        details = describe_file(file, review.unit_sizes[file.unit])
        status, tone = file.status.capitalize(), _TONES[file.status]
        if file.conflict:
            status, tone = f"{status}\nConflict", "amber"
        elif file.kept and selection.keepable:
            status, tone = f"{status}\nKept", "plain"
        state = (file, status, details, is_keepable, is_selected, selection.has_checkboxes)
        if state == self._rendered_state:
            return
        self._rendered_state = state
        set_accessible_name(self._checkbox, f"Keep {file.path}").set_visible(
            selection.has_checkboxes
        )
        self._checkbox.set_sensitive(is_keepable)
        with self._checkbox.handler_block(self._toggle_handler):
            self._checkbox.set_active(is_selected)
        self._old_name.set_label(escape_single_line(file.old_path or ""))
        self._old_name.set_visible(bool(file.old_path))
        self._name.set_label(escape_single_line(f"→ {file.path}" if file.old_path else file.path))
        self._details.set_label("\n".join(map(escape_single_line, details)))
        self._details.set_visible(bool(details))
        self._status.set_label(status)
        self._status.set_css_classes(["caption-heading", "tinted", tone])
        self._update_open_buttons(file)

    def _update_open_buttons(self, file: FileDiff) -> None:
        while self._open_buttons:
            self._suffix_box.remove(self._open_buttons.pop())
        if not is_viewable(file):
            return
        side: Side = "after" if file.after else "before"
        open_button = create_button("Open", lambda: self._open_file(file.path, side))
        self._open_buttons = [set_accessible_name(open_button, f"Open {file.path}")]
        if (before := file.before) and file.after and file.content_changed:
            before_button = create_button(
                "Before", lambda: self._open_file(before.path, "before"), "flat"
            )
            before_button.set_tooltip_text("Open it as it was before the task")
            self._open_buttons.append(
                set_accessible_name(before_button, f"Open {file.path} as it was")
            )
        for widget in self._open_buttons:
            self._suffix_box.prepend(widget)
