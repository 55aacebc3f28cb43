"""Logging the cost of each model call exactly once, despite a crash or a full disk."""

import asyncio
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from box.errors import BoxError, Conflict, DiskFull, is_disk_full
from box.eventlog.log import EventLog
from box.linux.fs.tree import NEW_FILE_FLAGS, closing_fd
from box.models.base import to_json
from box.models.event_types import CostCharged
from box.providers.base import Charge
from box.store import reserve
from box.store.layout import Home
from box.tasks.daily_budget import DailyBudget
from box.tasks.tables import TaskTable


class CostLedger:
    """A call's worst-case cost is synced to an intent file before the call is sent.

    The file is removed once the actual cost is in the log. One that is left over is logged at the
    next start.
    """

    def __init__(
        self, home: Home, log: EventLog, tasks: TaskTable, daily_budget: DailyBudget
    ) -> None:
        self._home = home
        self._log = log
        self._tasks = tasks
        self._daily_budget = daily_budget
        self._unlogged_costs: dict[str, CostCharged] = {}
        self._retry_lock = asyncio.Lock()

    async def write_intent(self, task_id: str, call_id: str, max_charge: Charge) -> None:
        """Raise `BoxError` if the cost could not be recorded. The call must then not be sent."""
        cost = _create_cost_event(task_id, call_id, max_charge)
        try:
            await self._retry_unlogged_costs()
            await asyncio.to_thread(_write_intent_file, self._get_intent_path(cost), cost)
        except (OSError, DiskFull) as error:
            problem = "The model call was not sent, because its cost could not be recorded"
            if is_disk_full(error):
                raise DiskFull(f"{problem}: the disk is full.") from error
            raise Conflict("cost_not_recorded", f"{problem}: {error}.") from error

    async def commit_charge(self, task_id: str, call_id: str, charge: Charge | None) -> None:
        """Log `charge`, if there is one, and release the call's daily reservation.

        If the log cannot be written, raise the error and keep the reservation.
        """
        intent_path = self._home.get_task_paths(task_id).calls_out / call_id
        if charge:
            self._daily_budget.set_reservation(call_id, charge.cents)
            cost = _create_cost_event(task_id, call_id, charge)
            try:
                await self._log.append(cost)
            except OSError, BoxError:
                await self._defer_cost(cost)
                raise
        self._daily_budget.release_reservation(call_id)
        await asyncio.to_thread(_remove_files, [intent_path])

    async def recover_costs(self, interrupted_task_ids: Iterable[str]) -> None:
        """Log the costs that the previous process did not log. This is idempotent."""
        home = self._home
        with suppress(OSError):
            await asyncio.to_thread(home.calls_out.mkdir, 0o700, exist_ok=True)
        directories = [
            home.calls_out,
            *(home.get_task_paths(task_id).calls_out for task_id in interrupted_task_ids),
        ]
        for cost in await asyncio.to_thread(_read_intent_files, directories):
            if await self._is_unlogged(cost):
                await self._defer_cost(cost)
            else:
                await asyncio.to_thread(_remove_files, [home.calls_out / cost.call])
        with suppress(DiskFull):  # The service must start on a full disk.
            await self._retry_unlogged_costs()

    async def _is_unlogged(self, cost: CostCharged) -> bool:
        task = self._tasks.get(cost.task)
        if task is None:
            return False
        page = await self._log.read(
            task.seq, 1, task=task.id, predicate=lambda logged: logged.get("call") == cost.call
        )
        return not page.records

    async def _defer_cost(self, cost: CostCharged) -> None:
        """Queue `cost` for a retry, and move its intent file out of the task's scratch files."""
        call_id = cost.call
        self._daily_budget.set_reservation(call_id, cost.cost_cents)
        with suppress(OSError):
            target = self._home.calls_out / call_id
            await asyncio.to_thread(os.rename, self._get_intent_path(cost), target)
        self._unlogged_costs[call_id] = cost

    async def _retry_unlogged_costs(self) -> None:
        async with self._retry_lock:
            if costs := dict(self._unlogged_costs):
                await self._log.append(*costs.values())
                for call_id in costs:
                    del self._unlogged_costs[call_id]
                    self._daily_budget.release_reservation(call_id)
                paths = [self._home.calls_out / call_id for call_id in costs]
                await asyncio.to_thread(_remove_files, paths)

    def _get_intent_path(self, cost: CostCharged) -> Path:
        return self._home.get_task_paths(cost.task).calls_out / cost.call


def _create_cost_event(task_id: str, call_id: str, charge: Charge) -> CostCharged:
    return CostCharged(
        task=task_id,
        call=call_id,
        cost_cents=charge.cents,
        model=charge.model,
        tokens=charge.tokens,
        estimated=charge.is_estimated or None,
    )


def _write_intent_file(path: Path, cost: CostCharged) -> None:
    path.parent.mkdir(0o700, exist_ok=True)
    if reserve.is_space_low(path.parent):
        raise DiskFull("The log may have no space for the cost.")
    # The call waits for this. One sync also saves a new file's name on ext4, btrfs and XFS.
    with closing_fd(os.open(path, NEW_FILE_FLAGS | os.O_DSYNC, 0o600)) as fd:
        data = to_json(cost.to_record())
        while data:
            data = data[os.write(fd, data) :]


def _read_intent_files(directories: Iterable[Path]) -> list[CostCharged]:
    costs = []
    for directory in directories:
        for path in directory.glob("[!.]*"):
            with suppress(ValueError):  # A truncated file belongs to a call that was never sent.
                costs.append(CostCharged.model_validate_json(path.read_bytes()))
    return costs


def _remove_files(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):  # A leftover file is recognized by its call id at the next start.
            path.unlink()
