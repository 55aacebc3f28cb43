"""The bar under a task, with Undo task… and Keep changes."""

from gi.repository import Adw, Gtk

from desktop.app.task.controller import TaskController
from desktop.app.task.review import Review
from desktop.app.task.selection import Selection
from desktop.app.widgets import create_button, create_ellipsized_label, create_hbox


class ActionBar(Adw.Bin):
    def __init__(
        self, controller: TaskController, selection: Selection, narrow_breakpoint: Adw.Breakpoint
    ) -> None:
        self._controller, self._selection = controller, selection
        self._task_id = ""
        self._location_label = create_ellipsized_label("", "dim-label", hexpand=True)
        self._spinner = Adw.Spinner()
        self._unkeep_button = create_button(
            "Undo K_eep…", lambda: controller.confirm_unkeep(self._task_id)
        )
        self._undo_button = create_button(
            "_Undo task…", lambda: controller.confirm_undo(self._task_id)
        )
        self._keep_button = create_button(
            "",
            lambda: controller.keep_changes(self._task_id, selection.get_keep_paths()),
            "suggested-action",
        )
        buttons = Adw.WrapBox(child_spacing=9, line_spacing=6, align=1)
        for widget in (self._unkeep_button, self._undo_button, self._keep_button):
            buttons.append(widget)
        bar = create_hbox(self._location_label, self._spinner, buttons, spacing=9, style="actions")
        super().__init__(child=bar)
        narrow_breakpoint.add_setter(self._location_label, "visible", False)
        narrow_breakpoint.add_setter(bar, "halign", Gtk.Align.END)

    def show_review(self, review: Review) -> None:
        task, selection = review.task, self._selection
        self._task_id = task.id
        is_busy = task.id in self._controller.pending_task_ids
        self.set_sensitive(not is_busy)
        self._spinner.set_visible(is_busy)
        self._location_label.set_label(_describe_change_location(review))
        self._unkeep_button.set_visible("unkeep" in task.actions)
        self._keep_button.set_visible("keep" in task.actions)
        self._keep_button.set_sensitive(bool(selection.selected))
        partial_label = f"_Keep {len(selection.selected):,} of {len(selection.keepable):,}"
        self._keep_button.set_label(partial_label if selection.deselected else "_Keep changes")


def _describe_change_location(review: Review) -> str:
    if not review.task.roots:
        return ""
    if "unkeep" not in review.task.actions:
        return "Your folder has not changed"
    if "keep" in review.task.actions:
        return "Some changes are in your folder"
    return "The changes are in your folder"
