"""The Updates page. Only its Restart button reboots the computer."""

from functools import partial

from gi.repository import Adw, GLib, Gtk

from box.formatting import format_age
from box.models.tasks import ACTIVE_STATES
from box.models.update import Action, Restart, Update
from desktop.app.base_window import BaseWindow
from desktop.app.settings.page import SettingsPage
from desktop.app.widgets import (
    Slot,
    create_action_row,
    create_boxed_list,
    create_button,
    set_accessible_name,
)

_POLL_MILLISECONDS = 500


class UpdatesPage(SettingsPage):
    def __init__(self, window: BaseWindow) -> None:
        super().__init__(window)
        self._is_checking = self._is_poll_scheduled = False
        self._rows = Slot()
        self._progress_bar = set_accessible_name(Gtk.ProgressBar(visible=False), "Update")
        self.add_section("This version", self._rows, self._progress_bar)
        self.bind_state(self.client.update, self._show_state, "update.")

    def _show_state(self, update: Update) -> None:
        self._rows.update_child(self._build_list, update, self._is_checking)
        self._progress_bar.set_visible(bool(update.progress))
        self._progress_bar.set_fraction(update.progress.percent / 100 if update.progress else 0)
        # Progress emits no events, so poll for it.
        if (update.progress or update.on_trial) and not self._is_poll_scheduled:
            self._is_poll_scheduled = True
            GLib.timeout_add(_POLL_MILLISECONDS, self._poll_progress)

    def _poll_progress(self) -> None:
        self._is_poll_scheduled = False
        if self.get_mapped():
            self.refresh_state()

    def _build_list(self, update: Update, is_checking: bool) -> Gtk.Widget:
        is_busy = is_checking or update.progress
        status_text = "Checking…" if is_checking else _format_update_status(update)
        buttons = [Adw.Spinner()] if is_busy else self._build_buttons(update)
        rows = [create_action_row(f"GurtOS {update.running}", status_text, *buttons)]
        if update.last:
            rows.append(
                create_action_row(f"Last change, {format_age(update.last.at)}", update.last.message)
            )
        if update.other and not (is_busy or update.next):
            text = "In the other slot. Your files stay as they are."
            rows.append(
                create_action_row(
                    f"GurtOS {update.other}", text, *self._build_other_slot_buttons(update)
                )
            )
        return create_boxed_list(rows)

    def _build_buttons(self, update: Update) -> list[Gtk.Widget]:
        if update.restarting:
            return [create_button("Do _Not Restart", partial(self._send_action, "restart"))]
        if update.next:
            return [create_button("_Restart…", self._confirm_restart, "suggested-action")]
        if update.available:
            return [
                create_button("_Install", partial(self._send_action, "apply"), "suggested-action")
            ]
        return [create_button("_Check Now", self._check_for_update)] if update.feed else []

    def _build_other_slot_buttons(self, update: Update) -> list[Gtk.Widget]:
        if update.can_roll_back:
            return [create_button("Roll _Back", partial(self._send_action, "rollback"))]
        can_retry = update.feed and update.other in update.skipped
        return (
            [create_button("_Try Again", partial(self._send_action, "retry"))] if can_retry else []
        )

    def _send_action(self, action: Action, restart: Restart = "never") -> None:
        self.send_change(partial(self.client.act_on_update, action, restart))

    def _check_for_update(self) -> None:
        def send_check() -> None:
            try:
                self.client.act_on_update("check", "never")
            finally:
                self._is_checking = False

        self._is_checking = True
        self.refresh_state()
        self.send_change(send_check)

    def _confirm_restart(self) -> None:
        def show_dialog(is_any_active: bool) -> None:
            warning = " Tasks that have not finished will fail." if is_any_active else ""
            # Never use `idle`, which could reboot hours later while the owner is working.
            restart = partial(self._send_action, "restart", "now")
            text = f"Save your work in other apps first.{warning}"
            self.window.request_confirmation("Restart Now?", text, "_Restart", restart)

        def has_active_tasks() -> bool:
            return any(self.client.tasks(state=state, limit=1) for state in ACTIVE_STATES)

        self.window.run_request(has_active_tasks, show_dialog, "The Computer Was Not Restarted")


def _format_update_status(update: Update) -> str:
    if not update.supported:
        return "This box does not run on GurtOS. Update it the way you installed it."
    if update.progress:
        return f"{update.progress.step.capitalize()}… {update.progress.percent}%"
    if update.restarting or update.next or update.available:
        return update.summary or ""
    if update.check_error:
        return update.check_error
    if update.checked_at:
        return f"Nothing new. Checked {format_age(update.checked_at)}."
    return "Not checked yet." if update.feed else "No feed of updates is set."
