"""Confirms and sends Keep, Undo Keep, Undo and approval requests, and reports their results."""

from collections.abc import Callable
from functools import partial

from gi.repository import Gtk

from box.client import ClientError, Refused
from box.formatting import escape_single_line
from box.formatting.review import CONFIRM_KEEP, UNDO_CONFLICT, UNKEEP_EFFECT
from box.formatting.tasks import describe_undo_effect, list_reversible_calls
from box.models.changes import UndoPreview
from box.models.tasks import TaskDetail
from desktop.app.base_window import BaseWindow
from desktop.app.task.notices import build_bullet_list, build_warning_list
from desktop.app.widgets import Action, create_section, create_vbox
from desktop.bridge import run_in_background

_UNKNOWN_OUTCOME_HINT = (
    "The box does all of it or nothing. Once it answers, the task's page says which."
)


class TaskController:
    def __init__(self, window: BaseWindow, on_change: Action, on_conflict: Action) -> None:
        self.pending_task_ids: set[str] = set()
        """The IDs of the tasks with a request in flight."""
        self._window, self._client = window, window.connection.client
        self._on_change, self._on_conflict = on_change, on_conflict

    def keep_changes(
        self, task_id: str, paths: list[str] | None = None, *, confirm: bool = False
    ) -> None:
        def handle_refusal(error: Refused) -> None:
            if error.conflicts:
                self._on_conflict()  # Conflicts persist, so the task page shows them.
            elif error.warnings:
                self._window.request_confirmation(
                    "Keep Despite the Warnings?",
                    CONFIRM_KEEP,
                    "Keep _Anyway",
                    partial(self.keep_changes, task_id, paths, confirm=True),
                    build_warning_list(error.warnings),
                )
            else:
                self._window.show_alert("Nothing Was Kept", error.error)

        request = partial(self._client.keep, task_id, paths, confirm=confirm)
        self._send_decision(task_id, request, "Changes kept", handle_refusal)

    def confirm_unkeep(self, task_id: str) -> None:
        def send_unkeep() -> None:
            request = partial(self._client.unkeep, task_id)
            self._send_decision(task_id, request, "Your files are back", self._show_undo_error)

        self._window.request_confirmation(
            "Put Your Files Back?", UNKEEP_EFFECT, "_Undo Keep", send_unkeep
        )

    def confirm_undo(self, task_id: str) -> None:
        def read_preview() -> tuple[TaskDetail, UndoPreview]:
            return self._client.task(task_id), self._client.undo_preview(task_id)

        self._window.run_request(
            read_preview, lambda result: self._show_undo_dialog(*result), "Nothing Was Undone"
        )

    def answer_approval(self, approval_id: str, approved: bool) -> None:
        def show_error(error: ClientError) -> None:
            outcome = "Was Not Taken" if error.changed_nothing else "May Not Have Arrived"
            self._window.show_alert(f"Your Answer {outcome}", error.error)

        run_in_background(
            lambda: self._client.answer(approval_id, approved=approved),
            lambda approval: self._window.show_toast(approval.state.capitalize()),
            show_error,
        )

    def _show_undo_dialog(self, task: TaskDetail, preview: UndoPreview) -> None:
        def send_undo() -> None:
            self._send_decision(
                task.id, lambda: self._client.undo(task.id), "Task undone", self._show_undo_error
            )

        if "undo" not in task.actions:
            self._window.show_toast("This task is already undone")
            return
        effect = describe_undo_effect(task)
        text = f"“{escape_single_line(task.title)}”\n\n{effect} An undone task cannot be redone."
        self._window.request_confirmation(
            "Undo This Task?", text, "_Undo task", send_undo, _build_side_effect_list(task, preview)
        )

    def _show_undo_error(self, error: Refused) -> None:
        if error.conflicts:
            self._window.show_alert(
                "Nothing Was Undone", UNDO_CONFLICT, build_bullet_list(error.conflicts)
            )
        else:
            self._window.show_alert("Nothing Was Undone", error.error)

    def _send_decision[T](
        self,
        task_id: str,
        request: Callable[[], T],
        success_message: str,
        on_refused: Callable[[Refused], None],
    ) -> None:
        def finish_request(error: ClientError | None) -> None:
            self.pending_task_ids.discard(task_id)
            self._on_change()
            if error is None:
                self._window.show_toast(success_message)
            elif error.code == "connection_lost":
                self._window.show_alert("The Box Stopped", _UNKNOWN_OUTCOME_HINT)
            elif not error.changed_nothing:
                self._window.show_alert(
                    "The Outcome Is Not Known", f"{error.error}\n\n{_UNKNOWN_OUTCOME_HINT}"
                )
            elif isinstance(error, Refused):
                on_refused(error)
            else:
                self._window.show_alert("Nothing Was Changed", error.error)

        if task_id not in self.pending_task_ids:
            self.pending_task_ids.add(task_id)
            self._on_change()
            run_in_background(request, lambda _: finish_request(None), finish_request)


def _build_side_effect_list(task: TaskDetail, preview: UndoPreview) -> Gtk.Widget | None:
    lists = {
        "Also taken back": list_reversible_calls(task),
        "Cannot be recalled": task.cannot_recall,
        "Stays, since a later task changed it": [shadowed.path for shadowed in preview.stays],
    }
    parts = [
        create_section(heading, build_bullet_list(items))
        for heading, items in lists.items()
        if items
    ]
    return create_vbox(*parts, spacing=12) if parts else None
