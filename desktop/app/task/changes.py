"""A task's changed files: a short list on the task page, and a searchable page of all."""

from collections.abc import Callable
from functools import partial

from gi.repository import Adw, Gtk

from box.client import Client
from box.formatting import escape_single_line
from box.formatting.changes import format_file_name, format_status_counts, is_viewable
from box.models.files import FileDiff
from desktop.app.lists import create_index_model, create_item_factory
from desktop.app.task.content import Content, read_content
from desktop.app.task.file_row import FileRow, OpenFile
from desktop.app.task.lines import build_excerpt
from desktop.app.task.review import Review
from desktop.app.task.selection import Selection
from desktop.app.widgets import (
    Action,
    add_css_classes,
    create_boxed_list,
    create_button,
    create_hbox,
    create_label,
    create_scrolled_window,
    create_toolbar_view,
    create_vbox,
    set_accessible_name,
)
from desktop.bridge import run_in_background

_MAX_FILES = 25
_EXPANDED_FILE_COUNT = 5
_MAX_LINES = 30

type ShowLines = Callable[[str], None]


class ChangeList(Gtk.Box):
    def __init__(
        self,
        client: Client,
        selection: Selection,
        open_file: OpenFile,
        show_lines: ShowLines,
        show_files: Action,
    ) -> None:
        super().__init__(orientation=Gtk.Orientation.VERTICAL, spacing=9, visible=False)
        self._selection = selection
        self._create_row: Callable[[], _ExpandableRow] = lambda: _ExpandableRow(
            client, FileRow(selection, open_file), show_lines
        )
        self._rows: list[_ExpandableRow] = []
        self._counts = create_label("", "dim-label", hexpand=True)
        self._select_all_button = create_button("", self._toggle_all, "flat small")
        self._list = create_boxed_list()
        self._list.set_overflow(Gtk.Overflow.HIDDEN)
        self._list.connect("row-activated", lambda _, row: row.toggle_expanded())
        self._show_all_button = create_button("", show_files)
        title = create_label(
            "Changes", "heading", wrap=False, accessible_role=Gtk.AccessibleRole.HEADING
        )
        for part in (
            create_hbox(title, self._counts, self._select_all_button, spacing=9),
            self._list,
            self._show_all_button,
        ):
            self.append(part)

    def show_review(self, review: Review) -> None:
        self.set_visible(review.task.state in ("done", "failed"))
        self._counts.set_label(
            format_status_counts(review.files) if review.files else "It changed no files"
        )
        self._select_all_button.set_label(
            "Select All" if self._selection.deselected else "Select None"
        )
        self._select_all_button.set_visible(self._selection.has_checkboxes)
        self._list.set_visible(bool(review.files))
        self._show_all_button.set_label(f"_Show All {len(review.files):,} Files")
        self._show_all_button.set_visible(len(review.files) > _MAX_FILES)
        visible_files = review.files[:_MAX_FILES]
        # Reuse rows: Python cannot collect a widget that its child's signal handler references.
        self._rows += [self._create_row() for _ in visible_files[len(self._rows) :]]
        expanded_files = [file for file in visible_files if _has_lines(file)][:_EXPANDED_FILE_COUNT]
        for row, file in zip(self._rows, visible_files, strict=False):
            row.show_file(file, review, is_expanded=file in expanded_files)
            if not row.get_parent():
                self._list.append(row)
        for row in self._rows[len(visible_files) :]:
            if row.get_parent():
                self._list.remove(row)

    def _toggle_all(self) -> None:
        self._selection.set_selected(self._selection.keepable, bool(self._selection.deselected))


class _ExpandableRow(Gtk.ListBoxRow):
    def __init__(self, client: Client, file_row: FileRow, show_lines: ShowLines) -> None:
        self._client, self._file_row, self._show_lines = client, file_row, show_lines
        self._file_key: tuple[str, str] | None = None
        self._arrow, self._lines = Gtk.Image(), Adw.Bin()
        file_row.append(add_css_classes(self._arrow, "dim-label"))
        super().__init__(child=create_vbox(file_row, self._lines), css_classes=["change"])

    def show_file(self, file: FileDiff, review: Review, *, is_expanded: bool) -> None:
        self._file_row.show_file(file, review)
        if (review.task.id, file.path) != self._file_key:
            self._file_key = review.task.id, file.path
            set_accessible_name(self, _get_accessible_name(file))
            self._lines.set_child(None)
            self._set_expanded(is_expanded)

    def toggle_expanded(self) -> None:
        self._set_expanded(not self._lines.get_visible())

    def _set_expanded(self, is_expanded: bool) -> None:
        def show_content(content: Content) -> None:
            if file_key and file_key == self._file_key:
                self._lines.set_child(
                    build_excerpt(content, partial(self._show_lines, file_key[1]))
                )

        self._lines.set_visible(is_expanded)
        self._arrow.set_from_icon_name("pan-down-symbolic" if is_expanded else "pan-end-symbolic")
        self.update_state([Gtk.AccessibleState.EXPANDED], [int(is_expanded)])
        if (file_key := self._file_key) and is_expanded:
            read = partial(read_content, self._client, *file_key, _MAX_LINES)
            run_in_background(
                read, show_content, lambda error: show_content(Content(error.error, []))
            )


class FilesPage(Adw.NavigationPage):
    def __init__(self, selection: Selection, open_file: OpenFile, show_lines: ShowLines) -> None:
        super().__init__(title="Changes")
        self._show_lines = show_lines
        self._review: Review | None = None
        self._matches: list[int] = []
        """The indexes in `Review.files` of the files that match the search."""
        self._bound_rows: dict[FileRow, int] = {}
        row_factory = create_item_factory(lambda: FileRow(selection, open_file), self._bind_row)
        row_factory.connect("unbind", lambda _, item: self._bound_rows.pop(item.get_child(), None))
        self._list = Gtk.ListView(
            factory=row_factory, single_click_activate=True, show_separators=True
        )
        self._list.set_tab_behavior(Gtk.ListTabBehavior.ITEM)
        self._list.connect("activate", lambda _, position: self._show_match(position))
        self._search = set_accessible_name(
            Gtk.SearchEntry(placeholder_text="Search files"), "Search files"
        )
        self._search.connect("search-changed", lambda _: self._apply_filter())
        self._search.connect("activate", lambda _: self._show_only_match())
        self.connect("shown", lambda _: self._search.grab_focus())
        header = Adw.HeaderBar(title_widget=Adw.Clamp(child=self._search, hexpand=True))
        self.set_child(
            create_toolbar_view(
                create_scrolled_window(add_css_classes(self._list, "files")), header
            )
        )

    def load_review(self, review: Review) -> None:
        self._list.set_model(None)
        self._review, self._matches = review, []
        self._search.set_text("")
        self._apply_filter()

    def show_review(self, review: Review) -> None:
        if self._review and self._review.paths == review.paths:
            self._review = review
            for row, index in self._bound_rows.items():
                row.show_file(review.files[index], review)

    def _show_match(self, position: int) -> None:
        assert self._review
        self._show_lines(self._review.paths[self._matches[position]])

    def _show_only_match(self) -> None:
        self._apply_filter()
        if len(self._matches) == 1:
            self._show_match(0)

    def _apply_filter(self) -> None:
        query = self._search.get_text().strip().casefold()
        names = map(format_file_name, self._review.files if self._review else [])
        matches = [index for index, name in enumerate(names) if query in name.casefold()]
        if matches != self._matches:
            self._list.set_model(None)
            self._matches = matches
            self._list.set_model(create_index_model(len(matches)))

    def _bind_row(self, row: FileRow, item: Gtk.ListItem) -> None:
        assert self._review
        index = self._bound_rows[row] = self._matches[item.get_position()]
        row.show_file(self._review.files[index], self._review)
        item.set_accessible_label(_get_accessible_name(self._review.files[index]))


def _has_lines(file: FileDiff) -> bool:
    return file.content_changed and not is_viewable(file)


def _get_accessible_name(file: FileDiff) -> str:
    return escape_single_line(f"{format_file_name(file)}, {file.status}")
