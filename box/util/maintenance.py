"""Coordinating a backup, restore or reset with each other and with ordinary writes."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from box.errors import Conflict

# Longer than the timeout of a JSON body, so that a slow anonymous request cannot fail a restore.
_DRAIN_TIMEOUT_SECONDS = 120


class MaintenanceLock:
    """Allows one operation at a time, so that a reset cannot interrupt the backup before it."""

    def __init__(self) -> None:
        self._operation: str | None = None

    @contextmanager
    def acquire(self, operation: str) -> Iterator[None]:
        if self._operation:
            raise Conflict("busy", f"A {self._operation} is in progress. Wait until it finishes.")
        self._operation = operation
        try:
            yield
        finally:
            self._operation = None


class WriteGate:
    """Blocks state changes during a restore, which would discard them."""

    def __init__(self) -> None:
        self._is_paused = False
        self._in_flight: dict[object, asyncio.Future[None]] = {}

    @contextmanager
    def admit_write(self) -> Iterator[None]:
        """Register the current asyncio task as a writer. The block may be nested."""
        task = asyncio.current_task()
        if task in self._in_flight:
            yield
            return
        if self._is_paused:
            message = "A backup is being restored, so nothing was changed. Try again in a moment."
            raise Conflict("restoring", message)
        self._in_flight[task] = asyncio.get_running_loop().create_future()
        try:
            yield
        finally:
            self._in_flight.pop(task).set_result(None)

    async def pause_writes(self) -> None:
        """Refuse new writers until `resume_writes`, and wait for all but the current one."""
        self._is_paused = True
        others = [end for task, end in self._in_flight.items() if task != asyncio.current_task()]
        if others and (await asyncio.wait(others, timeout=_DRAIN_TIMEOUT_SECONDS))[1]:
            message = "An upload or a Keep is in progress, so nothing was restored. Try again."
            raise Conflict("busy", message)

    def resume_writes(self) -> None:
        self._is_paused = False
