from functools import partial

from box.errors import Invalid
from box.formatting import format_dollars, parse_dollars
from box.formatting.tasks import format_spending
from box.models.settings import Settings, Spending
from desktop.app.base_window import BaseWindow
from desktop.app.settings.page import SavedEntry, SettingsPage
from desktop.app.widgets import create_label


class BudgetPage(SettingsPage):
    def __init__(self, window: BaseWindow) -> None:
        super().__init__(window)
        self._budget = SavedEntry(
            "_Budget in dollars", partial(self._save_amount, "defaultBudgetCents")
        )
        hint = "A task pauses and asks you before it spends more. Each can have its own."
        self.add_section("What a new task may spend", self._budget, hint=hint)
        self._daily_limit = SavedEntry(
            "Daily _limit in dollars", partial(self._save_amount, "dailyBudgetCents")
        )
        self._spending = create_label("")
        hint = "Tasks pause before they pass this in any 24 hours. Only you can approve more."
        self.add_section(
            "What all tasks may spend in a day", self._daily_limit, self._spending, hint=hint
        )
        self.bind_state(
            self._read_state, self._show_state, "settings.", "cost", "approval.answered"
        )

    def _read_state(self) -> tuple[Settings, Spending]:
        return self.client.settings(), self.client.get_spending()

    def _show_state(self, state: tuple[Settings, Spending]) -> None:
        settings, spending = state
        self._budget.set_saved_text(format_dollars(settings.default_budget_cents))
        self._daily_limit.set_saved_text(format_dollars(settings.daily_budget_cents))
        self._spending.set_label(f"Spent {format_spending(spending)}")

    def _save_amount(self, key: str, text: str) -> None:
        try:
            changes = {key: parse_dollars(text)}
        except Invalid as error:
            self.show_error(str(error))
        else:
            self.send_change(lambda: self.client.change_settings(changes), "Saved")
