"""Approvals: questions on which a task waits until someone answers."""

import asyncio
from collections import defaultdict
from typing import NamedTuple

from box.auth.actor import Actor
from box.errors import Conflict, Forbidden, TooMany
from box.eventlog.log import EventLog
from box.formatting import format_dollars
from box.models.broker import Question
from box.models.event_types import ApprovalAnswered, ApprovalAsked, TaskStateChanged
from box.models.records import ApprovalRecord
from box.models.tasks import ApprovalKind, State
from box.tasks.daily_budget import DailyBudget
from box.tasks.state import TaskStateMachine
from box.tasks.tables import ApprovalTable
from box.util.ids import derive_id, generate_id

MAX_PENDING_APPROVALS = 16


class _Waiter(NamedTuple):
    answered: asyncio.Event
    budget_cents: int | None
    """The task's budget after an approval."""
    daily_limit_cents: int | None
    """The daily limit for the 24 hours after an approval."""


class Approvals:
    def __init__(
        self,
        log: EventLog,
        records: ApprovalTable,
        state_machine: TaskStateMachine,
        daily_budget: DailyBudget,
    ) -> None:
        self._log = log
        self._records = records
        self._state_machine = state_machine
        self._daily_budget = daily_budget
        self._lock = asyncio.Lock()
        self._open_task_ids: set[str] = set()
        self._waiters: dict[str, dict[str, _Waiter]] = defaultdict(dict)

    def is_waiting(self, task_id: str) -> bool:
        return bool(self._waiters.get(task_id))

    def open(self, task_id: str) -> None:
        self._open_task_ids.add(task_id)

    async def close(self, task_id: str, who: str) -> None:
        """Deny the task's pending approvals, and refuse new ones."""
        async with self._lock:
            self._open_task_ids.discard(task_id)
            if waiters := self._waiters.pop(task_id, None):
                try:
                    await self._log.append(
                        *(_build_denial(task_id, waiter, who) for waiter in waiters)
                    )
                finally:
                    for waiter in waiters.values():
                        waiter.answered.set()

    async def deny_orphaned(self) -> None:
        """Deny the approvals that were pending when the previous process ended."""
        if pending := await self._records.find_records({"state": ["pending"]}):
            await self._log.append(*(_build_denial(one.task, one.id, "box") for one in pending))

    async def ask_question(
        self, task_id: str, question: Question, kind: ApprovalKind = "question"
    ) -> ApprovalRecord:
        """Return the approval once it is answered."""
        asked = ApprovalAsked(
            task=task_id,
            approval=derive_id("a", task_id, question.key),
            kind=kind,
            question=question.question,
            cost_cents=question.cost_cents,
        )
        known = self._records.get(asked.approval)
        if known and (known.question, known.cost_cents) != (asked.question, asked.cost_cents):
            raise Conflict("key_reused", f"The key {question.key!r} was used for another question.")
        return await self._ask_and_wait(asked)

    async def ask_budget(
        self, task_id: str, question: str, *, current_cents: int, new_cents: int
    ) -> ApprovalRecord:
        """An approval raises the task's budget to `new_cents`, in the same write."""
        asked = ApprovalAsked(
            task=task_id,
            approval=generate_id("a"),
            kind="budget",
            question=question,
            cost_cents=new_cents - current_cents,
        )
        return await self._ask_and_wait(asked, budget_cents=new_cents)

    async def ask_daily_budget(
        self, task_id: str, approval_id: str, question: str, limit_cents: int
    ) -> ApprovalRecord:
        """An approval raises the daily limit to `limit_cents` for 24 hours, in the same write."""
        asked = ApprovalAsked(
            task=task_id,
            approval=approval_id,
            kind="budget",
            daily=True,
            question=question,
            cost_cents=limit_cents - self._daily_budget.get_limit_cents(),
        )
        return await self._ask_and_wait(asked, daily_limit_cents=limit_cents)

    async def withdraw_request(self, task_id: str, approval_id: str) -> None:
        """Resume the task without raising any limit, if `approval_id` is still pending."""
        async with self._lock:
            if approval_id in self._waiters.get(task_id, {}):
                answer = ApprovalAnswered(
                    task=task_id, who="box", approval=approval_id, approved=True
                )
                await self._log_answer(answer, None)

    async def answer_approval(
        self, approval_id: str, approved: bool, actor: Actor
    ) -> ApprovalRecord:
        """The first answer wins. Repeating it is not an error."""
        async with self._lock:
            approval = self._records[approval_id]
            if waiter := self._waiters.get(approval.task, {}).get(approval_id):
                if approved and not actor.is_owner:
                    self._check_device_may_approve(approval)
                is_purchase = approved and _is_purchase(approval)
                answer = ApprovalAnswered(
                    task=approval.task,
                    who=actor.name,
                    approval=approval_id,
                    approved=approved,
                    daily_limit_cents=waiter.daily_limit_cents if approved else None,
                    purchase_cents=approval.cost_cents if is_purchase else None,
                )
                await self._log_answer(answer, waiter.budget_cents if approved else None)
            elif (approval.state == "approved") != approved:
                raise Conflict("answered", f"It was already {approval.state} by {approval.by}.")
        return self._records[approval_id]

    async def _ask_and_wait(
        self,
        asked: ApprovalAsked,
        *,
        budget_cents: int | None = None,
        daily_limit_cents: int | None = None,
    ) -> ApprovalRecord:
        async with self._lock:
            if asked.task not in self._open_task_ids:
                raise Conflict("task_ended", "The task has ended.")
            waiters = self._waiters[asked.task]
            if self._records.get(asked.approval) is None:
                if len(waiters) >= MAX_PENDING_APPROVALS and asked.kind != "budget":
                    raise TooMany(
                        "too_many_questions",
                        f"Task {asked.task} has {len(waiters)} pending approvals; the limit is "
                        f"{MAX_PENDING_APPROVALS}.",
                    )
                if waiters:
                    await self._log.append(asked)
                else:
                    waiting = TaskStateChanged(task=asked.task, state="waiting")
                    await self._state_machine.apply_transition(waiting, before=[asked])
                waiters[asked.approval] = _Waiter(asyncio.Event(), budget_cents, daily_limit_cents)
            waiter = waiters.get(asked.approval)
        if waiter:
            await waiter.answered.wait()
        return self._records[asked.approval]

    def _check_device_may_approve(self, approval: ApprovalRecord) -> None:
        if approval.daily:
            raise Forbidden("owner_only", "Only the owner can raise the daily budget.")
        if _is_purchase(approval) and not self._daily_budget.covers_purchase(approval.cost_cents):
            cost = format_dollars(approval.cost_cents)
            limit = format_dollars(self._daily_budget.get_limit_cents())
            message = (
                f"Only the owner can approve this: {cost} more would exceed the daily budget of "
                f"{limit}."
            )
            raise Forbidden("owner_only", message)

    async def _log_answer(self, answer: ApprovalAnswered, budget_cents: int | None) -> None:
        """Log `answer` and wake its waiter. The caller holds the lock."""
        waiters = self._waiters[answer.task]
        state: State = "running" if len(waiters) == 1 else "waiting"
        if state == "running" or budget_cents:
            transition = TaskStateChanged(task=answer.task, state=state, budget_cents=budget_cents)
            await self._state_machine.apply_transition(transition, before=[answer])
        else:
            await self._log.append(answer)
        waiters.pop(answer.approval).answered.set()


def _is_purchase(approval: ApprovalRecord) -> bool:
    return approval.kind == "tool" and approval.cost_cents > 0


def _build_denial(task_id: str, approval_id: str, who: str) -> ApprovalAnswered:
    return ApprovalAnswered(task=task_id, who=who, approval=approval_id, approved=False)
