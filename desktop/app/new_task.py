"""The New Agent Task dialog."""

from collections.abc import Callable

from gi.repository import Adw, Gtk

from box import formatting
from box.errors import BoxError, Invalid
from box.formatting.tasks import AGENTS
from box.models.base import validate_request
from box.models.events import Event
from box.models.settings import Settings
from box.models.tasks import MAX_DIRECTORIES, NewTask
from desktop.app.base_window import BaseWindow
from desktop.app.directories import DirectoryList
from desktop.app.forms import Form, create_combo_row, create_entry_row
from desktop.app.keys import KeyBanner, KeyDialog
from desktop.app.widgets import (
    add_css_classes,
    create_boxed_list,
    create_label,
    create_scrolled_window,
    create_section,
    set_accessible_name,
)
from desktop.bridge import Refresher

_WORKERS = (None, "agent", "claude", "droid", "script")
_PROMPT_PLACEHOLDER = (
    "Rename the scanned receipts by date and vendor, and list any that are missing a total."
)
_SCRIPT_PLACEHOLDER = "Shell commands, which run in the copy of the folder"


class NewTaskDialog(Form):
    def __init__(self, window: BaseWindow, on_created: Callable[[str], object]) -> None:
        super().__init__("New Agent Task", "_Start", 560)
        self._window, self._on_created = window, on_created
        self._prompt = Gtk.TextView(wrap_mode=Gtk.WrapMode.WORD_CHAR, accepts_tab=False)
        self._placeholder = create_label(
            _PROMPT_PLACEHOLDER, "dim-label padded", valign=Gtk.Align.START
        )
        self._directory_list: DirectoryList = DirectoryList(
            window, lambda paths: self._directory_list.set_directories(paths)
        )
        self._budget = create_entry_row("_Budget: the task asks you before it spends more")
        self._agent = create_combo_row(
            "_Agent", [AGENTS[worker] if worker else "Automatic" for worker in _WORKERS]
        )
        self._agent.connect("notify::selected", lambda *_: self._update_prompt_style())
        self._title = create_entry_row("_Title")
        self._hosts = create_entry_row("_Hosts it may reach, such as example.com")
        self._defaults = {self._budget: "", self._hosts: ""}
        more_options = Adw.ExpanderRow(title="_More Options", use_underline=True)
        more_options.add_row(self._title)
        more_options.add_row(self._hosts)
        self.fields.append(create_section("Describe the work", self._build_prompt_card()))
        self.fields.append(create_section("On a copy of", self._directory_list))
        self.fields.append(create_boxed_list([self._budget, self._agent, more_options]))
        self.view.add_top_bar(KeyBanner(window))
        self.set_initial_focus(self._prompt)
        refresh = Refresher(window.connection.client.settings, self._apply_defaults, lambda _: None)
        window.connection.refresh_on_events(
            self, refresh, lambda event: event.type == "settings.changed"
        )
        window.connection.refresh_on_events(
            self, lambda: self.error_notice.set_message(None), _is_vault_set_event
        )

    def open(self, directories: list[str]) -> None:
        self.error_notice.set_message(None)
        if directories:
            self._directory_list.set_directories(list(dict.fromkeys(directories)))
        self.present(self._window)
        self.set_focus(self._prompt)

    def submit_form(self) -> None:
        task = validate_request(self._read_fields(), NewTask)
        client = self._window.connection.client
        self.send_request(
            lambda: client.create_task(task), lambda created: self._on_created(created.id)
        )

    def show_error(self, error: BoxError) -> None:
        is_automatic = not self._agent.get_selected()
        if error.code == "no_key":
            KeyDialog(self._window).present(self._window)
        if error.code == "no_key" and is_automatic:
            error = Invalid(error.code, "Agents need a model key. Add one, then start again.")
        super().show_error(error)

    def _read_fields(self) -> dict[str, object]:
        buffer = self._prompt.get_buffer()
        prompt = buffer.get_text(buffer.get_start_iter(), buffer.get_end_iter(), True)
        if not prompt.strip():
            self.set_focus(self._prompt)
            raise Invalid("incomplete", "Describe the work first.")
        directories = self._directory_list.get_pending_directories()
        if not 1 <= len(directories) <= MAX_DIRECTORIES:
            self.set_focus(self._directory_list.entry)
            raise Invalid("incomplete", f"Choose from one to {MAX_DIRECTORIES} folders.")
        budget, hosts = self._budget.get_text().strip(), self._hosts.get_text()
        has_default_hosts = hosts == self._defaults[self._hosts]
        return {
            "prompt": prompt,
            "folders": directories,
            "title": self._title.get_text() or None,
            "worker": _WORKERS[self._agent.get_selected()],
            "budgetCents": formatting.parse_dollars(budget) if budget else None,
            "hosts": None if has_default_hosts else formatting.parse_hosts(hosts),
        }

    def _build_prompt_card(self) -> Gtk.Widget:
        add_css_classes(set_accessible_name(self._prompt, "Describe the work"), "inline padded")
        self._prompt.get_buffer().connect(
            "changed", lambda buffer: self._placeholder.set_visible(not buffer.get_char_count())
        )
        self._placeholder.set_can_target(False)
        overlay = Gtk.Overlay(child=create_scrolled_window(self._prompt, min_content_height=130))
        overlay.add_overlay(self._placeholder)
        return add_css_classes(overlay, "card prompt")

    def _update_prompt_style(self) -> None:
        is_script = _WORKERS[self._agent.get_selected()] == "script"
        self._prompt.set_monospace(is_script)
        self._placeholder.set_label(_SCRIPT_PLACEHOLDER if is_script else _PROMPT_PLACEHOLDER)

    def _apply_defaults(self, settings: Settings) -> None:
        defaults = {
            self._budget: formatting.format_dollars(settings.default_budget_cents),
            self._hosts: ", ".join(settings.default_hosts),
        }
        for field, text in defaults.items():
            if field.get_text() == self._defaults[field] != text:
                field.set_text(text)
        self._defaults = defaults


def _is_vault_set_event(event: Event) -> bool:
    return event.type == "vault.set"
