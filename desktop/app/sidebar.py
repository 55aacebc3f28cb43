"""The list of tasks, under Needs you, Ready to review, Running and Past."""

from collections.abc import Callable
from typing import cast

from gi.repository import Adw, Gio, GLib, GObject, Gtk

from box import formatting
from box.client import ClientError, Refused
from box.formatting.tasks import format_target_name, get_task_status
from box.models.tasks import Task
from desktop.app.base_window import BaseWindow
from desktop.app.lists import create_item_factory
from desktop.app.task.status import ICONS
from desktop.app.tasks import SECTIONS, TaskCache, get_section
from desktop.app.widgets import (
    Action,
    add_css_classes,
    create_ellipsized_label,
    create_scrolled_window,
    create_toolbar_view,
    create_vbox,
    set_accessible_name,
)

_PREFETCH_ROW_COUNT = 100
# Scrolling to the first row can leave its heading above the viewport.
_NEAR_TOP_PIXELS = 60


class Sidebar(Adw.NavigationPage):
    def __init__(
        self, window: BaseWindow, on_select: Callable[[str], object], on_load: Action
    ) -> None:
        super().__init__(title="GurtOS")
        self.tasks = TaskCache(window.connection, self._update_list, self._show_error)
        self._window, self._on_load = window, on_load
        self._current_task_id: str | None = None
        self._rows: set[_Row] = set()
        self._ids: dict[str, list[str]] = {name: [] for name in SECTIONS}
        self._models = {name: Gtk.StringList() for name in SECTIONS}
        sections = Gio.ListStore(item_type=Gtk.StringList)
        sections.splice(0, 0, list(self._models.values()))
        self._flat_model = Gtk.FlattenListModel(model=sections)
        self._list = self._build_list()
        self._list.connect(
            "activate", lambda _, index: on_select(_get_task_id(self._flat_model.get_item(index)))
        )
        self._empty_page = add_css_classes(Adw.StatusPage(), "compact")
        self._stack = Gtk.Stack()
        self._stack.add_named(create_scrolled_window(self._list), "list")
        self._stack.add_named(self._empty_page, "empty")
        self._search = set_accessible_name(
            Gtk.SearchEntry(placeholder_text="Title or folder"), "Search tasks"
        )
        self._search.connect("search-changed", lambda _: self._update_list())
        self._search_bar = Gtk.SearchBar(child=self._search)
        self._search_bar.connect_entry(self._search)
        view = create_toolbar_view(self._stack, self._build_header())
        view.add_top_bar(self._search_bar)
        self.set_child(view)
        window.connection.add_listener(window, self.tasks.handle_events)
        timer = GLib.timeout_add_seconds(60, self._redraw_rows)
        window.connect("unrealize", lambda _: GLib.source_remove(timer))

    @property
    def first_task_id(self) -> str | None:
        return next((ids[0] for ids in self._ids.values() if ids), None)

    def set_current_task(self, task_id: str) -> None:
        self._current_task_id = task_id
        self._redraw_rows()

    def focus_search(self) -> None:
        self._search_bar.set_search_mode(True)
        self._search.grab_focus()

    def _build_list(self) -> Gtk.ListView:
        row_factory = create_item_factory(_Row, self._bind_row)
        row_factory.connect("unbind", lambda _, item: self._rows.discard(item.get_child()))
        list_view = Gtk.ListView(
            model=Gtk.NoSelection(model=self._flat_model),
            factory=row_factory,
            header_factory=create_item_factory(
                lambda: create_ellipsized_label("", "heading dim-label"), self._bind_heading
            ),
            single_click_activate=True,
            tab_behavior=Gtk.ListTabBehavior.ITEM,
        )
        return add_css_classes(set_accessible_name(list_view, "Tasks"), "navigation-sidebar tasks")

    def _build_header(self) -> Adw.HeaderBar:
        menu = Gio.Menu()
        menu.append("GurtOS _Settings", "app.settings")
        menu.append("_About GurtOS", "app.about")
        new_button = Gtk.Button(icon_name="list-add-symbolic", action_name="win.new-task")
        search_button = Gtk.ToggleButton(icon_name="edit-find-symbolic")
        flags = GObject.BindingFlags.BIDIRECTIONAL
        search_button.bind_property("active", self._search_bar, "search-mode-enabled", flags)
        menu_button = Gtk.MenuButton(icon_name="open-menu-symbolic", menu_model=menu, primary=True)
        for widget, name in (
            (new_button, "New Agent Task"),
            (search_button, "Search"),
            (menu_button, "Main Menu"),
        ):
            set_accessible_name(widget, name).set_tooltip_text(name)
        header = Adw.HeaderBar()
        header.pack_start(new_button)
        header.pack_end(menu_button)
        header.pack_end(search_button)
        return header

    def _update_list(self) -> None:
        query = self._search.get_text()
        adjustment = self._list.get_vadjustment()
        was_at_top = adjustment is not None and adjustment.get_value() < _NEAR_TOP_PIXELS
        previous_ids, self._ids = self._ids, self.tasks.group_by_section(query)
        for name, ids in self._ids.items():
            _splice_difference(self._models[name], previous_ids[name], ids)
        if was_at_top and self.first_task_id and previous_ids != self._ids:
            # The list view anchors on its previous first row, which would hide rows inserted above
            # it.
            self._list.scroll_to(0, Gtk.ListScrollFlags.NONE, None)
        if query:
            self.tasks.load_older()
        is_fully_loaded = not self.tasks.has_older
        self._empty_page.set_title("No Results" if query else "No Tasks Yet")
        self._stack.set_visible_child_name(
            "empty" if is_fully_loaded and not self.first_task_id else "list"
        )
        self._redraw_rows()
        self._on_load()

    def _redraw_rows(self) -> bool:
        for row in self._rows:
            row.show_task(
                self.tasks.by_id[row.task_id], is_current=row.task_id == self._current_task_id
            )
        return GLib.SOURCE_CONTINUE

    def _bind_row(self, row: _Row, item: Gtk.ListItem) -> None:
        # Sections are spliced one at a time, so a later one may still list a removed task.
        if task := self.tasks.by_id.get(_get_task_id(item.get_item())):
            self._rows.add(row)
            row.show_task(task, is_current=task.id == self._current_task_id)
            item.set_accessible_label(formatting.escape_single_line(task.title))
        if item.get_position() + _PREFETCH_ROW_COUNT > self._flat_model.get_n_items():
            self.tasks.load_older()

    def _bind_heading(self, heading: Gtk.Label, item: Gtk.ListItem) -> None:
        if task := self.tasks.by_id.get(_get_task_id(item.get_item())):
            heading.set_label(get_section(task))

    def _show_error(self, error: ClientError) -> None:
        if isinstance(error, Refused):
            self._window.show_toast(error.error)


class _Row(Gtk.Box):
    def __init__(self) -> None:
        super().__init__(spacing=12)
        self.task_id = ""
        self._rendered_state: object = None
        self._icon = Gtk.Image()
        self._title, self._subtitle = (
            create_ellipsized_label(),
            create_ellipsized_label("", "caption dim-label"),
        )
        self.append(self._icon)
        self.append(create_vbox(self._title, self._subtitle, spacing=2))

    def show_task(self, task: Task, *, is_current: bool) -> None:
        task_status = get_task_status(task)
        details = [format_target_name(task), formatting.format_age(task.created_at)]
        if task_status.label != get_section(task):
            details.insert(0, task_status.label)
        if (state := (task.id, task_status, details, is_current)) == self._rendered_state:
            return
        self.task_id, self._rendered_state = task.id, state
        self.set_css_classes(["task", "current"] if is_current else ["task"])
        self._icon.set_from_icon_name(ICONS[task_status.icon])
        self._icon.set_css_classes(["tinted", task_status.tone])
        self._title.set_label(formatting.escape_single_line(task.title))
        self._subtitle.set_label(formatting.escape_single_line(" · ".join(details)))


def _get_task_id(item: GObject.Object | None) -> str:
    return cast(Gtk.StringObject, item).get_string()


def _splice_difference(model: Gtk.StringList, old: list[str], new: list[str]) -> None:
    """Replace only the differing range, so that other rows keep their scroll offset and focus."""
    if old != new:
        start = _count_common_prefix(old, new)
        end = _count_common_prefix(old[start:][::-1], new[start:][::-1])
        model.splice(start, len(old) - start - end, new[start : len(new) - end])


def _count_common_prefix(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(old), len(new)))
