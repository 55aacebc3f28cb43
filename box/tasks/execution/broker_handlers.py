"""The handlers of a running task's broker requests."""

from box.errors import TooMany
from box.eventlog.log import EventLog
from box.models.apps import ToolInfo
from box.models.broker import EmptyRequest, NewCall, NewStep, Question, Summary
from box.models.event_types import TaskStepped
from box.models.tasks import Approval
from box.tasks.approvals import Approvals
from box.tasks.execution.broker import Action
from box.tasks.execution.budget import TaskBudget
from box.tasks.execution.tool_calls import ToolCallExecutor

MAX_STEPS = 10_000


class BrokerHandlers:
    def __init__(
        self,
        log: EventLog,
        approvals: Approvals,
        tool_calls: ToolCallExecutor,
        budget: TaskBudget,
        task_id: str,
    ) -> None:
        self._log = log
        self._approvals = approvals
        self._tool_calls = tool_calls
        self._budget = budget
        self._task_id = task_id
        self._step_count = 0
        self.summary: str | None = None

    @property
    def actions(self) -> dict[str, Action]:
        return {
            "/step": Action(NewStep, self._add_step),
            "/ask": Action(Question, self._ask_question),
            "/tools": Action(EmptyRequest, self._list_tools),
            "/call": Action(NewCall, self._tool_calls.execute_call),
            "/summary": Action(Summary, self._set_summary),
            "/budget": Action(EmptyRequest, self._wait_for_budget),
        }

    async def log_step(self, text: str) -> None:
        await self._log.append(TaskStepped(task=self._task_id, text=text))

    async def _add_step(self, step: NewStep) -> dict[str, bool]:
        self._step_count += 1
        if self._step_count > MAX_STEPS:
            raise TooMany("too_many_steps", f"A task can report {MAX_STEPS} steps.")
        await self.log_step(step.text)
        return {"ok": True}

    async def _ask_question(self, question: Question) -> Approval:
        return (await self._approvals.ask_question(self._task_id, question)).to_public()

    async def _list_tools(self, _: EmptyRequest) -> list[ToolInfo]:
        return self._tool_calls.list_tools()

    async def _set_summary(self, summary: Summary) -> dict[str, bool]:
        self.summary = summary.text
        return {"ok": True}

    async def _wait_for_budget(self, _: EmptyRequest) -> dict[str, int]:
        await self._budget.wait_for_answer()
        return {"timesAsked": self._budget.approval_count}
