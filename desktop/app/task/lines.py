"""Numbered lines, as an excerpt on the task page or as a page of their own."""

from collections.abc import Callable

from gi.repository import Adw, Gtk

from box.formatting import escape_control_characters, escape_single_line
from box.formatting.changes import Line
from desktop.app.lists import create_index_model, create_item_factory
from desktop.app.task.content import Content
from desktop.app.widgets import (
    Action,
    add_css_classes,
    create_button,
    create_label,
    create_scrolled_window,
    create_toolbar_view,
    create_vbox,
)
from desktop.bridge import run_in_background

_SIGNS = {"added": "+", "removed": "\N{MINUS SIGN}"}


class _LineRow(Gtk.Box):
    def __init__(self) -> None:
        super().__init__(spacing=9)
        self._numbers = add_css_classes(Gtk.Label(valign=Gtk.Align.START), "dim-label")
        self._text = create_label(hexpand=True)
        # Code is left-to-right in every locale.
        self.set_direction(Gtk.TextDirection.LTR)
        self.append(self._numbers)
        self.append(self._text)

    def show_line(self, line: Line, digit_count: int) -> _LineRow:
        numbers = f"{line.old or '':>{digit_count}} {line.new or '':>{digit_count}} "
        self._numbers.set_label(numbers + _SIGNS.get(line.kind, " ") if digit_count else "")
        self._text.set_label(
            escape_control_characters(line.text) or ("⋯" if line.kind == "gap" else "")
        )
        self.set_css_classes(["line", "code", line.kind])
        return self


def build_excerpt(content: Content, show_all: Action) -> Gtk.Widget:
    body, digit_count = create_vbox(style="excerpt"), _count_digits(content.lines)
    if content.note:
        body.append(create_label(content.note, "dim-label note"))
    for line in content.lines:
        body.append(_LineRow().show_line(line, digit_count))
    if not content.is_complete:
        body.append(create_button("Show All Lines", show_all, "flat"))
    return body


class LinesPage(Adw.NavigationPage):
    def __init__(self) -> None:
        super().__init__(title="Lines")
        self._lines: list[Line] = []
        self._digit_count = 0
        self._current_reader: object = None
        self._note = create_label("", "dim-label note")
        self._list = add_css_classes(
            Gtk.ListView(factory=create_item_factory(_LineRow, self._bind_row)), "lines"
        )
        self._stack = Gtk.Stack()
        self._stack.add_named(Adw.Spinner(), "loading")
        self._stack.add_named(
            create_vbox(self._note, create_scrolled_window(self._list, vexpand=True)), "lines"
        )
        self.set_child(create_toolbar_view(self._stack))

    def load_content(self, title: str, read: Callable[[], Content]) -> None:
        def show_if_current(content: Content) -> None:
            if self._current_reader is read:
                self._show_content(content)

        self._current_reader = read
        self.set_title(escape_single_line(title))
        self._list.set_model(None)
        self._stack.set_visible_child_name("loading")
        run_in_background(
            read, show_if_current, lambda error: show_if_current(Content(error.error, []))
        )

    def _show_content(self, content: Content) -> None:
        self._lines, self._digit_count = content.lines, _count_digits(content.lines)
        self._note.set_label(escape_control_characters(content.note))
        self._note.set_visible(bool(content.note))
        self._list.set_model(create_index_model(len(content.lines)))
        self._stack.set_visible_child_name("lines")
        self._list.grab_focus()

    def _bind_row(self, row: _LineRow, item: Gtk.ListItem) -> None:
        row.show_line(self._lines[item.get_position()], self._digit_count)


def _count_digits(lines: list[Line]) -> int:
    old = next((line.old for line in reversed(lines) if line.old), 0)
    new = next((line.new for line in reversed(lines) if line.new), 0)
    return len(str(max(old, new))) if old or new else 0
