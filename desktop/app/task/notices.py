"""The notices at the top of a task's page: approvals, conflicts, warnings and failures."""

from collections.abc import Callable, Sequence
from functools import partial

from gi.repository import Adw, GLib, Gtk

from box import formatting
from box.formatting.review import KEEP_ADVICE, KEEP_CONFLICT, RESCUED, WARNINGS_HEADING
from box.formatting.tasks import format_approval_heading
from box.models.changes import ChangeWarning
from box.models.tasks import Approval
from desktop.app.widgets import (
    Action,
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    truncate_text,
)

_MAX_LIST_ITEMS = 12
_CLICK_GUARD_MILLISECONDS = 500


def build_bullet_list(items: Sequence[str]) -> Gtk.Widget:
    lines = [
        f"• {formatting.escape_single_line(truncate_text(item, 300))}"
        for item in items[:_MAX_LIST_ITEMS]
    ]
    if len(items) > _MAX_LIST_ITEMS:
        lines.append(f"And {len(items) - _MAX_LIST_ITEMS:,} more.")
    return create_label("\n".join(lines))


def build_approval_notices(
    approvals: list[Approval], on_answer: Callable[[str, bool], None]
) -> Gtk.Widget | None:
    cards = [
        _build_approval_notice(approval, on_answer, has_mnemonics=len(approvals) == 1)
        for approval in approvals
    ]
    return create_vbox(*cards, spacing=12) if cards else None


def build_conflict_notice(
    paths: list[str], deselect_conflicts: Action, open_directory: Action
) -> Gtk.Widget | None:
    if not paths:
        return None
    actions = Adw.WrapBox(child_spacing=9, line_spacing=9)
    actions.append(create_button("_Leave These Out", deselect_conflicts))
    actions.append(create_button("Show in _Files", open_directory))
    parts = (
        create_label(KEEP_CONFLICT),
        build_bullet_list(paths),
        create_label(KEEP_ADVICE),
        actions,
    )
    return _build_notice("amber", "Nothing was kept", *parts)


def build_warning_list(warnings: Sequence[ChangeWarning]) -> Gtk.Widget:
    """List every warning in a single label, which stays fast for any number of them."""
    items = (
        map(formatting.escape_single_line, (warning.path, warning.reason)) for warning in warnings
    )
    return create_label("\n".join(f"• {path}: {reason}" for path, reason in items))


def build_warnings_notice(warnings: list[ChangeWarning]) -> Gtk.Widget | None:
    return (
        _build_notice("amber", WARNINGS_HEADING, build_warning_list(warnings)) if warnings else None
    )


def build_rescued_notice(paths: list[str]) -> Gtk.Widget | None:
    if not paths:
        return None
    names = create_label("\n".join(map(formatting.escape_single_line, paths)), selectable=True)
    return _build_notice("amber", "Some of your saves were set aside", create_label(RESCUED), names)


def build_outcome_notice(state: str, error: str | None, change_count: int) -> Gtk.Widget | None:
    if state == "undone":
        return _build_notice("plain", "This task was undone", create_label("Its changes are gone."))
    if not error:
        return None
    not_applied = (
        [create_label("None of the changes below reached your files.")] if change_count else []
    )
    return _build_notice(
        "red",
        "The task failed",
        create_label(truncate_text(error, 4000), selectable=True),
        *not_applied,
    )


def _build_approval_notice(
    approval: Approval, on_answer: Callable[[str, bool], None], has_mnemonics: bool
) -> Gtk.Widget:
    prefix = "_" if has_mnemonics else ""
    buttons = create_hbox(
        create_button(f"{prefix}Deny", partial(on_answer, approval.id, False)),
        create_button(
            f"{prefix}Approve", partial(on_answer, approval.id, True), "suggested-action"
        ),
        spacing=9,
        halign=Gtk.Align.END,
    )
    # A double click on the previous approval must not answer this one.
    buttons.set_sensitive(False)
    GLib.timeout_add(_CLICK_GUARD_MILLISECONDS, buttons.set_sensitive, True)
    return _build_notice(
        "amber", format_approval_heading(approval), create_label(approval.question), buttons
    )


def _build_notice(tone: str, heading: str, *children: Gtk.Widget) -> Gtk.Widget:
    return create_vbox(
        create_label(heading, "heading"), *children, style=f"notice padded {tone}", spacing=9
    )
