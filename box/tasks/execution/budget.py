"""Admitting a task's model calls within its own budget and the daily budget."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from box.errors import BoxError, Forbidden
from box.formatting import format_dollars
from box.models.records import TaskRecord
from box.providers.base import Charge
from box.providers.quote import Quote
from box.tasks.approvals import Approvals
from box.tasks.daily_budget import DailyBudget
from box.tasks.execution.costs import CostLedger
from box.tasks.execution.finalizer import describe_error
from box.util.asyncio import BackgroundTasks
from box.util.ids import generate_id

# The increase that is offered for a budget of 0.
_DEFAULT_INCREASE_CENTS = 100
# An approved increase covers at least this many output tokens of the call that waits for it.
_APPROVED_OUTPUT_TOKENS = 8192
# Spending leaves the daily window without an event, so a call that waits for it polls.
_WINDOW_POLL_SECONDS = 60


def get_tolerance_cents(budget_cents: int) -> float:
    """Return by how much a task's cost may exceed `budget_cents`."""
    return max(1, budget_cents * 0.05)


@dataclass(eq=False)
class _Reservation:
    max_output_tokens: int
    max_charge: Charge
    on_settled: Callable[[_Reservation, Charge | None], None]
    is_durable: asyncio.Event = field(default_factory=asyncio.Event)
    is_settled: asyncio.Event = field(default_factory=asyncio.Event)
    error: BoxError | None = None
    charge: Charge | None = None

    async def wait_until_durable(self) -> None:
        await self.is_durable.wait()
        if self.error:
            raise self.error

    def settle_charge(self, charge: Charge | None) -> None:
        self.charge = charge
        self.is_settled.set()
        self.on_settled(self, charge)


class TaskBudget:
    """A call is sent only if both budgets cover its worst case and that of all calls in flight."""

    def __init__(
        self,
        task: TaskRecord,
        daily_budget: DailyBudget,
        ledger: CostLedger,
        approvals: Approvals,
        fail_task: Callable[[str], None],
    ) -> None:
        self._task_id = task.id
        self._daily_budget = daily_budget
        self._ledger = ledger
        self._approvals = approvals
        self._fail_task = fail_task
        self._limit_cents = task.budget_cents
        self._increase_cents = task.budget_cents or _DEFAULT_INCREASE_CENTS
        self._spent_cents = task.cost_cents
        self._reservations: set[_Reservation] = set()
        self._background = BackgroundTasks()
        self._is_asking = False
        self._denial: str | None = None
        self.approval_count = 0

    async def reserve_cost(self, get_quote: Callable[[float], Awaitable[Quote]]) -> _Reservation:
        while True:
            quote = await get_quote(
                min(self._limit_cents - self._spent_cents, self._daily_budget.get_remaining_cents())
            )
            if self._denial:
                raise Forbidden("over_budget", self._denial)
            task_cents = self._get_task_allowance(quote)
            daily_cents = self._daily_budget.get_remaining_cents()
            # Calls in flight delay this one but do not lower its limit, since they usually cost
            # far less than they reserve.
            output_tokens = quote.fit_output_tokens(min(task_cents, daily_cents))
            if output_tokens is not None:
                max_cents = quote.get_max_cents(output_tokens)
                reserved_cents = sum(entry.max_charge.cents for entry in self._reservations)
                if _is_covered(max_cents, task_cents - reserved_cents) and _is_covered(
                    max_cents, daily_cents - self._daily_budget.get_reserved_cents()
                ):
                    return self._create_reservation(quote, output_tokens)
            elif not (self._is_asking or self._reservations):
                if quote.fit_output_tokens(task_cents) is None:
                    self._start_approval(self._ask_for_task_budget(quote))
                else:
                    self._start_approval(self._ask_for_daily_budget(quote))
            await self._daily_budget.wait_for_change()

    async def wait_for_answer(self) -> None:
        """Return once no approval of a budget is pending."""
        while self._is_asking:
            await self._daily_budget.wait_for_change()

    async def close(self) -> None:
        """Wait until every cost is logged. Call this after the proxy and the approvals close."""
        for reservation in list(self._reservations):  # Its call was cancelled before it started.
            reservation.settle_charge(None)
        await self._background.wait()

    def _get_task_allowance(self, quote: Quote) -> float:
        """Return the remaining cents, extended into the tolerance for a minimal response only."""
        remaining_cents = self._limit_cents - self._spent_cents
        min_cents = quote.get_max_cents(quote.min_output_tokens)
        max_cents = remaining_cents + get_tolerance_cents(self._limit_cents)
        return min_cents if 0 < remaining_cents < min_cents < max_cents else remaining_cents

    def _create_reservation(self, quote: Quote, output_tokens: int) -> _Reservation:
        call_id = generate_id("m")
        reservation = _Reservation(
            output_tokens, quote.get_max_charge(output_tokens), self._apply_charge
        )
        self._reservations.add(reservation)
        self._daily_budget.set_reservation(call_id, reservation.max_charge.cents)
        self._background.start(self._record_call(call_id, reservation))
        return reservation

    def _apply_charge(self, reservation: _Reservation, charge: Charge | None) -> None:
        self._reservations.remove(reservation)
        self._spent_cents += charge.cents if charge else 0

    async def _record_call(self, call_id: str, reservation: _Reservation) -> None:
        try:
            await self._ledger.write_intent(self._task_id, call_id, reservation.max_charge)
        except BoxError as error:
            reservation.error = error
            self._fail_task(str(error))
        reservation.is_durable.set()
        await reservation.is_settled.wait()
        try:
            await self._ledger.commit_charge(self._task_id, call_id, reservation.charge)
        except (OSError, BoxError) as error:
            self._fail_task(describe_error(error))

    def _start_approval(self, request: Coroutine[Any, Any, str | None]) -> None:
        """`request` returns the reason for a denial, or None if the task may continue."""

        async def await_answer() -> None:
            try:
                self._denial = await request
            except Exception as error:
                self._denial = describe_error(error)
            if self._denial:
                self._fail_task(self._denial)
            self._is_asking = False
            self._daily_budget.notify_change()

        self._is_asking = True
        self.approval_count += 1
        self._background.start(await_answer())

    async def _ask_for_task_budget(self, quote: Quote) -> str | None:
        spent, limit = self._spent_cents, self._limit_cents
        call_cents = _get_approved_call_cents(quote)
        new_limit = max(limit + self._increase_cents, math.ceil(spent + call_cents))
        status = f"The task has spent {format_dollars(spent)} of its {format_dollars(limit)} budget"
        question = (
            f"{status}, and its next model call could cost {format_dollars(call_cents)}. "
            f"Raise the budget to {format_dollars(new_limit)}?"
        )
        approval = await self._approvals.ask_budget(
            self._task_id, question, current_cents=limit, new_cents=new_limit
        )
        if approval.state != "approved":
            return f"{status}, and more was denied."
        self._limit_cents = new_limit
        return None

    async def _ask_for_daily_budget(self, quote: Quote) -> str | None:
        daily_budget = self._daily_budget
        spending = daily_budget.get_spending()
        spent, limit = spending.spent_cents, spending.limit_cents
        call_cents = _get_approved_call_cents(quote)
        increase = daily_budget.setting_cents or _DEFAULT_INCREASE_CENTS
        new_limit = max(limit + increase, math.ceil(spent + call_cents))
        status = (
            f"The box has spent {format_dollars(spent)} of its {format_dollars(limit)} daily budget"
        )
        question = (
            f"{status}, and this task's next model call could cost {format_dollars(call_cents)}. "
            f"Raise the daily budget to {format_dollars(new_limit)} for 24 hours?"
        )
        approval_id = generate_id("a")
        withdrawal = asyncio.create_task(self._withdraw_when_covered(approval_id, quote))
        try:
            approval = await self._approvals.ask_daily_budget(
                self._task_id, approval_id, question, new_limit
            )
        finally:
            withdrawal.cancel()
        return None if approval.state == "approved" else f"{status}, and more was denied."

    async def _withdraw_when_covered(self, approval_id: str, quote: Quote) -> None:
        """Another approval, a new setting or the passage of time can make a request obsolete."""
        while quote.fit_output_tokens(self._daily_budget.get_remaining_cents()) is None:
            with suppress(TimeoutError):
                async with asyncio.timeout(_WINDOW_POLL_SECONDS):
                    await self._daily_budget.wait_for_change()
        self._background.start(self._approvals.withdraw_request(self._task_id, approval_id))


def _is_covered(cents: float, available_cents: float) -> bool:
    return cents <= available_cents + 1e-9  # Allow for floating-point rounding.


def _get_approved_call_cents(quote: Quote) -> float:
    return quote.get_max_cents(min(quote.max_output_tokens, _APPROVED_OUTPUT_TOKENS))
