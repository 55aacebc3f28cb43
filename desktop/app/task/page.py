"""The task page, which reloads on the task's events. One instance is reused for all tasks."""

from functools import partial
from pathlib import Path

from gi.repository import Adw, GLib, Gtk

from box.client import ClientError, Unreachable
from box.formatting import escape_single_line
from box.formatting.changes import Line
from desktop.app.base_window import BaseWindow
from desktop.app.keys import KeyBanner
from desktop.app.task import details, notices
from desktop.app.task.actions import ActionBar
from desktop.app.task.changes import ChangeList, FilesPage
from desktop.app.task.content import Content, read_content, split_long_lines
from desktop.app.task.controller import TaskController
from desktop.app.task.lines import LinesPage
from desktop.app.task.review import Review, read_review
from desktop.app.task.selection import Selection
from desktop.app.task.viewer import Side, open_file
from desktop.app.widgets import (
    Slot,
    create_breakpoint,
    create_hbox,
    create_scrolled_window,
    create_toolbar_view,
    create_vbox,
    set_status_page,
)
from desktop.bridge import Refresher

_MAIN_SLOTS = ("approvals", "conflict", "warnings", "rescued", "outcome", "summary", "progress")
_ASIDE_SLOTS = ("cost", "access", "steps", "prompt")
_THROTTLE_MILLISECONDS = 150


class TaskPage(Adw.BreakpointBin):
    def __init__(self, window: BaseWindow) -> None:
        super().__init__(width_request=360, height_request=300)
        self.task_id = ""
        self.controller = TaskController(window, self._render_review, self._scroll_to_top)
        self._window, self._client = window, window.connection.client
        self._review: Review | None = None
        self._is_refresh_scheduled = False
        self._selection = Selection(self._render_review)
        self._slots = {name: Slot() for name in ("heading", *_MAIN_SLOTS, "skipped", *_ASIDE_SLOTS)}
        self._changes = ChangeList(
            self._client, self._selection, self._open_file, self._show_lines, self._show_files
        )
        self._files = FilesPage(self._selection, self._open_file, self._show_lines)
        self._lines = LinesPage()
        self._narrow_breakpoint = create_breakpoint(800)
        self.add_breakpoint(self._narrow_breakpoint)
        self._action_bar = ActionBar(self.controller, self._selection, self._narrow_breakpoint)
        self._error_page = Adw.StatusPage()
        self._scroller = create_scrolled_window(
            Adw.Clamp(child=self._build_layout(), maximum_size=1200, tightening_threshold=1200)
        )
        self._stack = Gtk.Stack(hhomogeneous=False, vhomogeneous=False)
        self._stack.add_named(Adw.Spinner(), "loading")
        self._stack.add_named(self._error_page, "error")
        self._stack.add_named(self._scroller, "task")
        self._header = Adw.HeaderBar(show_title=False)
        self._scroller.get_vadjustment().connect(
            "value-changed",
            lambda adjustment: self._header.set_show_title(adjustment.get_value() > 40),
        )
        root_view = create_toolbar_view(self._stack, self._header)
        root_view.add_top_bar(KeyBanner(window, "Add Key…"))
        self._root_page = Adw.NavigationPage(child=root_view, title="Task")
        self._pages = Adw.NavigationView()
        self._pages.add(self._root_page)
        self._view = Adw.ToolbarView(content=self._pages, reveal_bottom_bars=False)
        self._view.set_bottom_bar_style(Adw.ToolbarStyle.RAISED_BORDER)
        self._view.add_bottom_bar(self._action_bar)
        self.set_child(self._view)
        self._refresh = Refresher(self._read_review, self._show_review, self._show_error)
        window.connection.refresh_on_events(
            self, self._schedule_refresh, lambda event: event.task == self.task_id
        )

    def show_task(self, task_id: str) -> None:
        self._scroll_to_top()
        if task_id != self.task_id:
            self.task_id, self._review = task_id, None
            self._selection.set_files(task_id, [])
            self._action_bar.set_sensitive(False)
            self._stack.set_visible_child_name("loading")
        self._refresh()

    def keep_all(self, task_id: str) -> None:
        """Handle `gurtos-app --keep`, with a confirmation if any file is deselected."""
        keep_changes = partial(self.controller.keep_changes, task_id)
        if self._selection.has_deselected_files(task_id):
            text = "You unticked some of this task's files. This keeps those too."
            self._window.request_confirmation("Keep All Changes?", text, "Keep _All", keep_changes)
        else:
            keep_changes()

    def _build_layout(self) -> Gtk.Widget:
        slots = self._slots
        main = create_vbox(*map(slots.__getitem__, _MAIN_SLOTS), spacing=24, hexpand=True)
        main.append(self._changes)
        main.append(slots["skipped"])
        aside = Adw.Clamp(
            child=create_vbox(*map(slots.__getitem__, _ASIDE_SLOTS), spacing=24),
            maximum_size=270,
            tightening_threshold=270,
            width_request=270,
            hexpand=False,
        )
        columns = create_hbox(main, aside, spacing=24)
        self._narrow_breakpoint.add_setter(columns, "orientation", Gtk.Orientation.VERTICAL)
        self._narrow_breakpoint.add_setter(aside, "maximum-size", 1200)
        self._narrow_breakpoint.add_setter(aside, "tightening-threshold", 1200)
        return create_vbox(slots["heading"], columns, spacing=24, style="page")

    def _schedule_refresh(self) -> None:
        """Throttle reloads, so that frequent events cannot overload the service or the UI."""

        def run_refresh() -> None:
            self._is_refresh_scheduled = False
            self._refresh()

        if not self._is_refresh_scheduled:
            self._is_refresh_scheduled = True
            GLib.timeout_add(_THROTTLE_MILLISECONDS, run_refresh)

    def _read_review(self) -> Review:
        return read_review(self._client, self.task_id)

    def _show_review(self, review: Review) -> None:
        if review.task.id != self.task_id:
            return
        if self._review and self._review.paths != review.paths:
            self._pages.pop_to_page(self._root_page)
        self._review = review
        self._selection.set_files(review.task.id, review.keepable_files)
        self._root_page.set_title(escape_single_line(review.task.title))
        self._stack.set_visible_child_name("task")
        self._render_review()

    def _show_error(self, error: ClientError) -> None:
        # The window shows connection errors, and reconnecting reloads the page.
        if not isinstance(error, Unreachable):
            set_status_page(
                self._error_page, "dialog-warning-symbolic", "Cannot Show This Task", error.error
            )
            self._stack.set_visible_child_name("error")
            self._view.set_reveal_bottom_bars(False)

    def _render_review(self) -> None:
        if not (review := self._review):
            return
        task, slots, show_all = review.task, self._slots, self._show_text
        slots["heading"].update_child(details.build_heading, *details.get_heading_arguments(task))
        slots["approvals"].update_child(
            notices.build_approval_notices, review.approvals, self.controller.answer_approval
        )
        conflicts = task.conflicts if task.review == "conflict" else []
        slots["conflict"].update_child(
            notices.build_conflict_notice,
            conflicts,
            self._deselect_conflicts,
            self._open_conflict_directory,
        )
        warnings = review.warnings if "keep" in task.actions else []
        slots["warnings"].update_child(notices.build_warnings_notice, warnings)
        slots["rescued"].update_child(notices.build_rescued_notice, task.rescued)
        slots["outcome"].update_child(
            notices.build_outcome_notice, task.state, task.error, task.changed
        )
        slots["summary"].update_child(
            details.build_text_section, "Summary", task.summary, "", show_all
        )
        slots["skipped"].update_child(details.build_skipped_section, review.skipped, show_all)
        slots["cost"].update_child(details.build_cost_section, task.cost_cents, task.budget_cents)
        slots["access"].update_child(
            details.build_access_section, *details.get_access_arguments(task), show_all
        )
        style = "code" if task.worker == "script" else ""
        slots["prompt"].update_child(
            details.build_text_section, "Prompt", task.prompt, style, show_all
        )
        # Steps move to the main column while there are no changed files.
        steps_slot, unused_slot = ("steps", "progress") if review.files else ("progress", "steps")
        slots[steps_slot].update_child(
            details.build_steps_section, task.steps, task.state, task.worker, show_all
        )
        slots[unused_slot].clear_child()
        self._changes.show_review(review)
        self._files.show_review(review)
        self._action_bar.show_review(review)
        self._view.set_reveal_bottom_bars(bool(task.actions))

    def _scroll_to_top(self) -> None:
        self._pages.pop_to_page(self._root_page)
        self._scroller.get_vadjustment().set_value(0)

    def _deselect_conflicts(self) -> None:
        if review := self._review:
            self._selection.set_selected(
                [file.path for file in review.files if file.conflict], False
            )

    def _open_conflict_directory(self) -> None:
        if not (
            self._review and self._review.task.conflicts and (roots := self._review.task.roots)
        ):
            return
        # In a multi-directory task, a path starts with the name of its root.
        name = self._review.task.conflicts[0].partition("/")[0]
        directory = roots.get(name) or next(iter(roots.values()))
        self._window.launch_uri(Path(directory).as_uri(), "inode/directory")

    def _open_file(self, path: str, side: Side) -> None:
        open_file(self._window, self.task_id, path, side)

    def _show_files(self) -> None:
        if self._review:
            self._files.load_review(self._review)
            self._push_page(self._files)

    def _show_lines(self, path: str) -> None:
        self._lines.load_content(path, partial(read_content, self._client, self.task_id, path))
        self._push_page(self._lines)

    def _show_text(self, title: str, lines: list[str]) -> None:
        rows = split_long_lines(Line("context", text) for text in lines)
        self._lines.load_content(title, lambda: Content("", list(rows)))
        self._push_page(self._lines)

    def _push_page(self, page: Adw.NavigationPage) -> None:
        if self._pages.get_visible_page() is not page:
            self._pages.push(page)
