"""Submitting a task: authorize and validate the request, prepare its target, and enqueue it."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from box.auth.actor import Actor
from box.errors import DiskFull, Forbidden
from box.eventlog.log import EventLog
from box.linux.sockets import parse_address
from box.models.event_types import TaskCreated
from box.models.hosts import HostRule, is_ip_address
from box.models.records import TaskRecord
from box.models.tasks import NewTask
from box.proxy.addresses import is_public
from box.store import reserve
from box.store.layout import Home
from box.store.settings import SettingsFile
from box.store.trash_collector import TrashCollector
from box.targets.directory.target import DirectoryTarget
from box.targets.workspace.target import WorkspaceTarget
from box.tasks.launch.registry import select_worker
from box.tasks.queue import TaskQueue
from box.tasks.tables import TaskTable
from box.tasks.tools import Toolbox, validate_tool_selection
from box.util.ids import generate_id
from box.util.maintenance import WriteGate
from box.vault.file import Vault

_MAX_TITLE_LENGTH = 80


@dataclass(frozen=True)
class TaskSubmitter:
    home: Home
    log: EventLog
    settings: SettingsFile
    vault: Vault
    tasks: TaskTable
    toolbox: Toolbox
    directory_target: DirectoryTarget
    workspace_target: WorkspaceTarget
    queue: TaskQueue
    trash: TrashCollector
    write_gate: WriteGate

    async def submit_task(self, request: NewTask, actor: Actor) -> TaskRecord:
        if request.requested_directories:
            actor.require_owner()
        settings, title = self.settings.value, (request.title or "").strip()
        hosts = settings.default_hosts if request.hosts is None else request.hosts
        budget_cents = request.budget_cents
        validate_tool_selection(self.toolbox, request.tools)
        secrets = {} if request.worker == "script" else await asyncio.to_thread(self.vault.read)
        worker = select_worker(request, settings.default_worker, secrets)
        trusted_hosts = get_trusted_hosts(hosts, settings.default_hosts, actor.is_owner)
        async with self.allocate_task() as task_id:
            if request.requested_directories:
                admission = self.directory_target.admit_task(task_id, request.requested_directories)
            else:
                admission = self.workspace_target.admit_task(task_id, request.workspace or "home")
            async with admission as placement:
                created = TaskCreated(
                    task=task_id,
                    who=actor.name,
                    title=title or _derive_title(request.prompt),
                    has_owner_title=bool(title) and actor.is_owner,
                    prompt=request.prompt,
                    worker=worker.name,
                    model=request.model,
                    hosts=hosts,
                    trusted_hosts=trusted_hosts or None,
                    tools=request.tools,
                    budget_cents=(
                        settings.default_budget_cents if budget_cents is None else budget_cents
                    ),
                    workspace=placement.workspace,
                    roots=placement.roots,
                    owner=placement.owner,
                )
                await self.log.append(created)
        await self.queue.enqueue_task(task_id)
        return self.tasks[task_id]

    @asynccontextmanager
    async def allocate_task(self) -> AsyncIterator[str]:
        """Yield a new task id, and delete that task's directory if the block fails."""
        with self.write_gate.admit_write():
            if reserve.is_space_low(self.home.path):
                await self.trash.flush()
                if reserve.is_space_low(self.home.path):
                    raise DiskFull("The disk is too full for a new task.")
            paths = self.home.get_task_paths(task_id := generate_id("t"))
            try:
                yield task_id
            except Exception:
                await self.trash.delete([paths.base, paths.directory])
                raise


def get_trusted_hosts(
    hosts: Sequence[str], default_hosts: Sequence[str], is_owner: bool
) -> list[str]:
    """Return the entries of `hosts` that the owner wrote. Only those may be private addresses."""
    if is_owner:
        return list(hosts)
    for rule in (HostRule.parse(entry) for entry in hosts if entry not in default_hosts):
        is_private = is_ip_address(rule.host) and not is_public(parse_address(rule.host))
        if is_private or rule.is_local_name:
            message = f"{rule} is a private host. Only the owner can add it, or put it in"
            raise Forbidden("owner_only", f"{message} the defaultHosts setting.")
    return [entry for entry in hosts if entry in default_hosts]


def _derive_title(prompt: str) -> str:
    line = prompt.strip().splitlines()[0]
    return line if len(line) <= _MAX_TITLE_LENGTH else line[: _MAX_TITLE_LENGTH - 1].rstrip() + "…"
