"""Logging the hosts that a task reached, and those that the proxy blocked."""

import asyncio

from box.errors import Forbidden
from box.eventlog.log import EventLog
from box.models.event_types import HostAllowed, HostBlocked

MAX_BLOCKED_HOSTS = 100
MAX_REACHED_HOSTS = 1000


class NetworkEventLogger:
    """Logs each host once, so that a task cannot fill the log."""

    def __init__(self, log: EventLog, task_id: str) -> None:
        self._log = log
        self._task_id = task_id
        self._reached: dict[str, asyncio.Task[None]] = {}
        self._blocked: set[tuple[str, str]] = set()

    async def record_allowed(self, endpoint: str) -> None:
        """Return once `endpoint` is in the log, so that no connection goes unrecorded."""
        if endpoint not in self._reached:
            if len(self._reached) >= MAX_REACHED_HOSTS:
                reason = f"A task can reach {MAX_REACHED_HOSTS} hosts."
                await self.record_blocked(endpoint, reason)
                raise Forbidden("blocked", reason)
            event = HostAllowed(task=self._task_id, host=endpoint)
            self._reached[endpoint] = asyncio.create_task(self._log.append(event))
        await asyncio.shield(self._reached[endpoint])

    async def record_blocked(self, endpoint: str, reason: str) -> None:
        if (endpoint, reason) in self._blocked or len(self._blocked) > MAX_BLOCKED_HOSTS:
            return
        self._blocked.add((endpoint, reason))
        if len(self._blocked) > MAX_BLOCKED_HOSTS:
            endpoint, reason = (
                "*",
                f"More were blocked. Only the first {MAX_BLOCKED_HOSTS} are listed.",
            )
        await self._log.append(HostBlocked(task=self._task_id, host=endpoint, reason=reason))
