"""What all tasks together may spend on models in 24 hours."""

import asyncio

from box.models.settings import Spending
from box.store.settings import SettingsFile
from box.tasks.spending import SpendingWindow


class DailyBudget:
    def __init__(self, settings: SettingsFile, spending: SpendingWindow) -> None:
        self._settings = settings
        self._spending = spending
        self._reserved_cents: dict[str, float] = {}
        self._changed = asyncio.Event()

    @property
    def setting_cents(self) -> int:
        return self._settings.value.daily_budget_cents

    def get_limit_cents(self) -> int:
        return max(self.setting_cents, self._spending.get_approved_limit_cents())

    def get_remaining_cents(self) -> float:
        """Return the limit less the logged costs. Reservations are not subtracted."""
        return self.get_limit_cents() - self._spending.get_model_cents()

    def get_reserved_cents(self) -> float:
        return sum(self._reserved_cents.values())

    def get_spending(self) -> Spending:
        return Spending(
            spent_cents=self._spending.get_model_cents(),
            limit_cents=self.get_limit_cents(),
            daily_budget_cents=self.setting_cents,
        )

    def covers_purchase(self, cents: float) -> bool:
        """Return whether `cents` fits together with the window's model calls and purchases."""
        return cents + self._spending.get_purchase_cents() <= self.get_remaining_cents()

    def set_reservation(self, call_id: str, cents: float) -> None:
        self._reserved_cents[call_id] = cents

    def release_reservation(self, call_id: str) -> None:
        """Call this once the call's cost is in the log, or if the call cost nothing."""
        self._reserved_cents.pop(call_id, None)
        self.notify_change()

    def notify_change(self) -> None:
        """Wake every call that waits for a budget, its task's or the daily one."""
        self._changed.set()
        self._changed = asyncio.Event()

    async def wait_for_change(self) -> None:
        await self._changed.wait()
