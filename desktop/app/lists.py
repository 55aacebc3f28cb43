"""Helpers for virtualized lists, which create widgets only for rows near the viewport."""

from collections.abc import Callable
from typing import cast

from gi.repository import Gio, GObject, Gtk


class _IndexModel(GObject.Object, Gio.ListModel):
    def __init__(self, length: int) -> None:
        super().__init__()
        self._length = length

    def do_get_item_type(self) -> type:
        return GObject.Object

    def do_get_n_items(self) -> int:
        return self._length

    def do_get_item(self, position: int) -> GObject.Object | None:
        return GObject.Object() if position < self._length else None


def create_index_model(length: int) -> Gtk.NoSelection:
    """Return a model of `length` empty items, for rows that look up their data by index."""
    return Gtk.NoSelection(model=_IndexModel(length))


def create_item_factory[W: Gtk.Widget](
    create_row: Callable[[], W], bind_row: Callable[[W, Gtk.ListItem], object]
) -> Gtk.ListItemFactory:
    factory = Gtk.SignalListItemFactory()
    factory.connect("setup", lambda _, item: item.set_child(create_row()))
    factory.connect("bind", lambda _, item: bind_row(cast(W, item.get_child()), item))
    return factory
