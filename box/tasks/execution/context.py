"""The per-run services: the broker's handlers, the proxy, tool calls and the budget."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from box.eventlog.log import EventLog
from box.models.records import TaskRecord
from box.proxy.egress_policy import EgressPolicy
from box.proxy.server import TaskProxy
from box.store.layout import Home
from box.tasks.approvals import Approvals
from box.tasks.daily_budget import DailyBudget
from box.tasks.execution.broker_handlers import BrokerHandlers
from box.tasks.execution.budget import TaskBudget
from box.tasks.execution.costs import CostLedger
from box.tasks.execution.network_log import NetworkEventLogger
from box.tasks.execution.tool_calls import ToolCallExecutor
from box.tasks.launch.registry import WORKERS
from box.tasks.tools import Toolbox
from box.vault.cache import VaultCache


@dataclass(frozen=True)
class RunContext:
    handlers: BrokerHandlers
    proxy: TaskProxy
    tool_calls: ToolCallExecutor
    budget: TaskBudget

    async def close(self) -> None:
        """Wait until every call and cost is logged. Call after `Approvals.close`."""
        await self.tool_calls.close()
        await self.budget.close()


@dataclass(frozen=True)
class RunContextFactory:
    home: Home
    log: EventLog
    vault: VaultCache
    approvals: Approvals
    daily_budget: DailyBudget
    ledger: CostLedger
    toolbox: Toolbox
    closed_ports: Collection[int]

    def create_context(self, task: TaskRecord, fail_task: Callable[[str], None]) -> RunContext:
        budget = TaskBudget(task, self.daily_budget, self.ledger, self.approvals, fail_task)
        tool_calls = ToolCallExecutor(self.log, self.approvals, self.toolbox, task)
        observer = NetworkEventLogger(self.log, task.id)
        policy = EgressPolicy(task.hosts, task.trusted_hosts, self.closed_ports, observer)
        proxy = TaskProxy(self.home, WORKERS[task.worker].provider, self.vault, policy, budget)
        handlers = BrokerHandlers(self.log, self.approvals, tool_calls, budget, task.id)
        return RunContext(handlers, proxy, tool_calls, budget)
