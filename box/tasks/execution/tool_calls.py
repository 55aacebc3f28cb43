"""Executing a task's tool calls: approved, logged, and at most once for each idempotency key."""

import asyncio
import logging

from pydantic import BaseModel

from box.errors import BoxError, Conflict, NotFound, TooLarge, TooMany
from box.eventlog.log import EventLog
from box.models.apps import ToolInfo, UndoEffect
from box.models.base import to_json, validate_request
from box.models.broker import CallResult, NewCall
from box.models.event_types import ToolCalled, ToolReturned
from box.models.records import TaskRecord
from box.tasks.approvals import Approvals
from box.tasks.tools import Tool, Toolbox, select_tools
from box.util.ids import derive_id

MAX_CALLS = 1000
_MAX_INPUT_BYTES = 64 << 10

logger = logging.getLogger(__name__)


class ToolCallExecutor:
    def __init__(
        self, log: EventLog, approvals: Approvals, toolbox: Toolbox, task: TaskRecord
    ) -> None:
        self._log = log
        self._approvals = approvals
        self._toolbox = toolbox
        self._task = task
        self._calls: dict[str, tuple[NewCall, asyncio.Task[CallResult]]] = {}

    def list_tools(self) -> list[ToolInfo]:
        return [tool.to_info() for tool in select_tools(self._toolbox, self._task.tools).values()]

    async def execute_call(self, call: NewCall) -> CallResult:
        call_id = derive_id("c", self._task.id, call.key)
        if call_id not in self._calls:
            if len(self._calls) >= MAX_CALLS:
                raise TooMany("too_many_calls", f"A task can make {MAX_CALLS} tool calls.")
            if len(to_json(call.input)) > _MAX_INPUT_BYTES:
                raise TooLarge("too_large", f"An input can be up to {_MAX_INPUT_BYTES >> 10} KiB.")
            tool = self._get_tool(call.tool)
            execution = self._run(call_id, call, tool, validate_request(call.input, tool.input))
            self._calls[call_id] = (call, asyncio.create_task(execution))
        original, running = self._calls[call_id]
        if call != original:
            raise Conflict("key_reused", f"The key {call.key!r} was used for a different call.")
        try:
            # A call that has started is completed and logged, even if the task disconnects.
            return await asyncio.shield(running)
        except BoxError:
            self._calls.pop(call_id, None)  # The tool never ran, so the key can be used again.
            raise

    async def close(self) -> None:
        """Wait for the calls in flight. Call after `Approvals.close`."""
        await asyncio.gather(*(task for _, task in self._calls.values()), return_exceptions=True)

    def _get_tool(self, name: str) -> Tool:
        tools = select_tools(self._toolbox, self._task.tools)
        if name not in tools:
            known = ", ".join(tools) or "none"
            raise NotFound("no_such_tool", f"The task has no tool {name!r}. It has: {known}.")
        return tools[name]

    async def _run(
        self, call_id: str, call: NewCall, tool: Tool, arguments: BaseModel
    ) -> CallResult:
        task_id, undo = self._task.id, tool.undo
        called = ToolCalled(task=task_id, call=call_id, tool=tool.name, input=call.input, undo=undo)
        if tool.question:
            approval = await self._approvals.ask_question(task_id, tool.question(arguments), "tool")
            if approval.state != "approved":
                denied = CallResult(id=call_id, ok=False, summary=f"Denied by {approval.by}.")
                called = called.model_copy(update={"undo": "nothing"})
                await self._log.append(called, self._build_result_event(denied, "nothing"))
                return denied
            self._get_tool(tool.name)  # Its app may have been disabled during the approval.
        await self._log.append(called)
        try:
            done = await tool.run(call_id, arguments)
            result = CallResult(id=call_id, ok=True, summary=done.summary, output=done.output)
        except BoxError as error:
            result, undo = CallResult(id=call_id, ok=False, summary=str(error)), "nothing"
        except Exception:
            logger.exception("The tool %s failed", tool.name)
            summary = f"{tool.name} hit a fault, and may have taken effect."
            result = CallResult(id=call_id, ok=False, summary=summary)
        try:
            await self._log.append(self._build_result_event(result, undo))
        except BoxError as error:
            logger.error("The result of call %s is not in the log: %s", call_id, error)
        return result

    def _build_result_event(self, result: CallResult, undo: UndoEffect) -> ToolReturned:
        return ToolReturned(
            task=self._task.id, call=result.id, ok=result.ok, summary=result.summary, undo=undo
        )
