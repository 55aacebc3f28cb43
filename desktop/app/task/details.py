"""The read-only sections of a task's page: heading, text, cost, access, steps and skipped paths."""

from collections.abc import Callable
from functools import partial

from gi.repository import Adw, Gtk

from box import formatting
from box.formatting.tasks import (
    AGENTS,
    DOINGS,
    Status,
    format_target_name,
    get_task_status,
    is_tool_step,
)
from box.models.changes import Skipped
from box.models.tasks import Step, TaskDetail
from desktop.app.task.status import build_status_badge
from desktop.app.widgets import (
    create_button,
    create_card,
    create_ellipsized_label,
    create_hbox,
    create_label,
    create_section,
    create_vbox,
    set_accessible_name,
    truncate_text,
)

type ShowAll = Callable[[str, list[str]], None]
"""Opens a page with the given title and lines."""

_MAX_CHARACTERS = 1500
_MAX_LINES = 16
_MAX_ITEMS = 10


def get_heading_arguments(task: TaskDetail) -> tuple[str, Status, str]:
    started = formatting.format_time(task.created_at, "%-d %b %Y, %H:%M")
    return (
        task.title,
        get_task_status(task),
        " · ".join([format_target_name(task), AGENTS[task.worker], started]),
    )


def build_heading(title: str, task_status: Status, subtitle: str) -> Gtk.Widget:
    subtitle_row = Adw.WrapBox(child_spacing=12, line_spacing=6)
    subtitle_row.append(build_status_badge(task_status))
    subtitle_row.append(create_label(formatting.escape_single_line(subtitle), "dim-label"))
    name = create_label(
        formatting.escape_single_line(title), "title-1", accessible_role=Gtk.AccessibleRole.HEADING
    )
    return create_vbox(name, subtitle_row, spacing=9)


def build_text_section(
    title: str, text: str | None, style: str, show_all: ShowAll
) -> Gtk.Widget | None:
    if not (text := (text or "").strip()):
        return None
    lines = text.replace("\r\n", "\n").split("\n")
    preview = truncate_text("\n".join(lines[:_MAX_LINES]), _MAX_CHARACTERS)
    body = create_card(create_label(preview, style, selectable=True))
    if len(lines) > _MAX_LINES or len(text) > _MAX_CHARACTERS:
        body.append(create_button("Show All", partial(show_all, title, lines), "flat"))
    return create_section(title, body)


def build_cost_section(cost_cents: float, budget_cents: int) -> Gtk.Widget:
    amounts = create_hbox(
        create_label(
            formatting.format_dollars(cost_cents),
            "title-2 numeric",
            valign=Gtk.Align.BASELINE_CENTER,
        ),
        create_label(
            f"of a {formatting.format_dollars(budget_cents)} budget",
            "dim-label",
            valign=Gtk.Align.BASELINE_CENTER,
        ),
        spacing=6,
    )
    bar = Gtk.ProgressBar(fraction=min(cost_cents / (budget_cents or 1), 1))
    return create_section("Cost", create_card(amounts, set_accessible_name(bar, "Budget spent")))


def get_access_arguments(task: TaskDetail) -> tuple[bool, list[str], list[str], list[str]]:
    """Return (is_active, directories, hosts, apps). Each list is its scope, then the activity."""
    directories = [
        formatting.escape_single_line(formatting.abbreviate_own_home(path))
        for path in (task.roots or {}).values()
    ]
    hosts = [", ".join(task.hosts) or "Only the model provider"]
    hosts += [f"Connected to {host}" for host in task.reached]
    hosts += [f"Blocked from {entry.host}" for entry in task.blocked]
    apps = ["Any that are turned on" if task.tools is None else ", ".join(task.tools) or "None"]
    apps += [f"{call.summary or call.tool} {call.reversal or ''}" for call in task.tool_calls]
    return task.active, ["\n".join(directories) or f"The workspace {task.workspace}"], hosts, apps


def build_access_section(
    is_active: bool, directories: list[str], hosts: list[str], apps: list[str], show_all: ShowAll
) -> Gtk.Widget:
    body = create_card()
    for icon, title, (scope, *activity) in (
        ("folder-symbolic", "A copy of", directories),
        ("web-browser-symbolic", "Hosts", hosts),
        ("view-app-grid-symbolic", "Apps", apps),
    ):
        text_box = create_vbox(
            create_label(title, "caption-heading"), create_label(scope), spacing=2, hexpand=True
        )
        for line in activity[:_MAX_ITEMS]:
            text_box.append(create_label(truncate_text(line, 200), "caption dim-label"))
        if len(activity) > _MAX_ITEMS:
            text_box.append(create_button("Show All", partial(show_all, title, activity), "flat"))
        body.append(
            create_hbox(Gtk.Image(icon_name=icon, valign=Gtk.Align.START), text_box, spacing=12)
        )
    return create_section(f"What it {'can' if is_active else 'could'} reach", body)


def build_steps_section(
    steps: list[Step], state: str, worker: str, show_all: ShowAll
) -> Gtk.Widget:
    def show_all_steps() -> None:
        lines = (f"{formatting.format_time(step.at)}  {step.text}" for step in steps)
        show_all("Steps", "\n".join(lines).split("\n"))

    body, is_truncated = create_card(), len(steps) > _MAX_ITEMS
    for step in steps[-_MAX_ITEMS:]:
        preview = truncate_text(" ".join(step.text[:400].split()), 160)
        is_code = worker != "script" and is_tool_step(step.text)
        is_truncated |= is_code or preview != step.text
        time_label = create_label(
            formatting.format_time(step.at, "%H:%M"), "caption numeric dim-label", wrap=False
        )
        text = (
            create_ellipsized_label(preview, "code dim-label") if is_code else create_label(preview)
        )
        for part in (time_label, text):
            part.set_valign(Gtk.Align.BASELINE_FILL)
        body.append(create_hbox(time_label, text, spacing=9))
    if state in DOINGS:
        spinner = Adw.Spinner(visible=state == "running")
        body.append(create_hbox(spinner, create_label(f"{DOINGS[state]}…", "dim-label"), spacing=9))
    elif not steps:
        body.append(create_label("It reported no steps.", "dim-label"))
    if is_truncated:
        body.append(create_button("Show All Steps", show_all_steps, "flat"))
    return create_section("Steps", body)


def build_skipped_section(skipped: list[Skipped], show_all: ShowAll) -> Gtk.Widget | None:
    def show_all_paths() -> None:
        show_all("Skipped", [f"{entry.path}: {entry.reason}" for entry in skipped])

    body = create_card()
    for entry in skipped[:_MAX_ITEMS]:
        reason = create_label(entry.reason[:1].upper() + entry.reason[1:], "caption dim-label")
        body.append(
            create_vbox(create_label(formatting.escape_single_line(entry.path)), reason, spacing=2)
        )
    if len(skipped) > _MAX_ITEMS:
        body.append(create_button(f"Show All {len(skipped):,}", show_all_paths, "flat"))
    return create_section("Skipped", body) if skipped else None
