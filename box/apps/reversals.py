"""Reversing the tool calls of undone tasks."""

import logging
from collections.abc import Mapping

from box.eventlog.consumer import LogConsumer
from box.eventlog.cursors import Cursors
from box.eventlog.lines import LogRecord
from box.eventlog.log import EventLog
from box.models.event_types import ToolReversed
from box.tasks.history import read_tool_calls
from box.tasks.tables import TaskTable
from box.tasks.tools import Tool

logger = logging.getLogger(__name__)


class ReversalConsumer(LogConsumer):
    """A crash repeats only the reversals that are not logged, and those are keyed by call id."""

    cursor_name = "_reversals"
    max_retry_seconds = 600
    is_ordered = False
    replays_without_cursor = True

    def __init__(
        self, log: EventLog, cursors: Cursors, tasks: TaskTable, tools: Mapping[str, Tool]
    ) -> None:
        super().__init__(log, cursors)
        self._tasks = tasks
        self._tools = tools

    async def has_backlog(self) -> bool:
        return bool(await self._tasks.find_records({"state": ["undone"]}, limit=1))

    def matches_record(self, record: LogRecord) -> bool:
        return bool(record["type"] == "task.state" and record.get("state") == "undone")

    async def process_record(self, record: LogRecord) -> bool:
        """Reverse the task's calls, newest first."""
        task, is_complete = self._tasks.get(record["task"]), True
        for call in reversed(await read_tool_calls(self._log, task) if task else []):
            tool = self._tools.get(call.tool)
            if call.undo == "reverses" and call.state != "reversed" and tool and tool.reverse:
                try:
                    summary = await tool.reverse(call.id)
                    event = ToolReversed(task=record["task"], call=call.id, summary=summary)
                    await self._log.append(event)
                except Exception as error:
                    logger.warning("Could not reverse call %s, and will retry: %r", call.id, error)
                    is_complete = False
        return is_complete
