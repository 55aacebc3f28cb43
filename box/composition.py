"""The composition root: builds each service from those it uses, and starts the background jobs."""

from collections.abc import Collection
from contextlib import AsyncExitStack

from box.api.injection import Injector
from box.apps.reversals import ReversalConsumer
from box.auth.pairing import PairingCodes
from box.backup.create import BackupCreator
from box.backup.ownership import OwnerRemapper
from box.backup.restore import BackupRestorer
from box.backup.snapshot import Snapshotter
from box.backup.tickets import BackupTickets
from box.notifications.notifier import WebhookNotifier
from box.sandbox.pool import SandboxPool
from box.setup.first_start import initialize_first_start
from box.storage import Storage
from box.store.config import Config
from box.store.trash_collector import TrashCollector
from box.targets.base import TargetSelector
from box.targets.directory.access import DirectoryAccess
from box.targets.directory.locks import DirectoryLockManager
from box.targets.directory.target import DirectoryTarget
from box.targets.workspace.registry import WorkspaceRegistry
from box.targets.workspace.target import WorkspaceTarget
from box.tasks.approvals import Approvals
from box.tasks.daily_budget import DailyBudget
from box.tasks.execution.context import RunContextFactory
from box.tasks.execution.costs import CostLedger
from box.tasks.execution.finalizer import TaskFinalizer
from box.tasks.execution.runner import TaskRunner
from box.tasks.launch.programs import Programs
from box.tasks.queries import TaskQueries
from box.tasks.queue import TaskQueue
from box.tasks.recovery import Recovery
from box.tasks.review import ReviewService
from box.tasks.state import TaskStateMachine
from box.tasks.submission import TaskSubmitter
from box.tasks.uploads import UploadService
from box.updates.notifier import UpdateNotifier
from box.updates.service import Updater
from box.util.asyncio import BackgroundTasks, supervise_job
from box.util.maintenance import MaintenanceLock, WriteGate
from box.vault.cache import VaultCache


async def start_services(
    stack: AsyncExitStack,
    config: Config,
    storage: Storage,
    sandboxes: SandboxPool,
    closed_ports: Collection[int],
) -> Injector:
    """Recover the stored state, and return the services for handlers. `stack` stops them."""
    home, log, settings, vault = storage.home, storage.log, storage.settings, storage.vault
    owner, cursors, webhook, apps = storage.owner, storage.cursors, storage.webhook, storage.apps
    tasks, approval_table = storage.index.tasks, storage.index.approvals
    trash, write_gate = TrashCollector(home), WriteGate()
    state_machine = TaskStateMachine(log, tasks)

    workspaces = WorkspaceRegistry(
        home, await tasks.find_records({"state": ["done"], "on_folders": [False]})
    )
    access = DirectoryAccess(config, settings, owner)
    locks = DirectoryLockManager(home, log, lambda task_id: tasks[task_id])
    directory = DirectoryTarget(home, log, access, locks, storage.links, sandboxes.ids, trash)
    workspace = WorkspaceTarget(home, workspaces, trash)
    targets = TargetSelector(directory, workspace)

    daily_budget = DailyBudget(settings, storage.index.spending)
    ledger = CostLedger(home, log, tasks, daily_budget)
    approvals = Approvals(log, approval_table, state_machine, daily_budget)
    contexts = RunContextFactory(
        home, log, VaultCache(vault), approvals, daily_budget, ledger, apps, closed_ports
    )
    programs = Programs(home, sandboxes.proxy_port)
    runner = TaskRunner(
        home, settings, tasks, state_machine, targets, sandboxes, programs, approvals, contexts
    )
    finalizer = TaskFinalizer(home, tasks, state_machine, targets, trash)
    queue = TaskQueue(settings, runner, finalizer)
    reviews = ReviewService(tasks, state_machine, targets, directory, queue)
    submitter = TaskSubmitter(
        home, log, settings, vault, tasks, apps, directory, workspace, queue, trash, write_gate
    )
    uploads = UploadService(
        home, settings, tasks, state_machine, workspaces, workspace, submitter, queue
    )
    recovery = Recovery(
        home, tasks, targets, workspaces, locks, approvals, ledger, finalizer, queue, trash
    )

    jobs, updater = BackgroundTasks(), Updater(log, tasks)
    snapshotter = Snapshotter(config, home, log, tasks, owner, workspaces, workspace, locks, trash)
    creator = BackupCreator(log, settings, webhook, snapshotter, jobs)
    restorer = BackupRestorer(config, home, settings, vault, tasks, locks, queue, trash, write_gate)

    for close in (trash.flush, reviews.close, queue.close):  # They run in reverse order.
        stack.push_async_callback(close)
    stack.callback(jobs.cancel)
    await recovery.recover_state()
    for name, run_job in {
        "sweep": recovery.sweep_leftovers,
        "reversals": ReversalConsumer(log, cursors, tasks, apps.get_all_tools()).run,
        "owner remapping": OwnerRemapper(home, log, owner, locks).run,
        "webhook": WebhookNotifier(log, cursors, webhook, tasks, approval_table).run,
        "update notifications": UpdateNotifier(home, log, webhook, updater).run,
    }.items():
        jobs.start(supervise_job(name, run_job))
    has_tasks = bool(await tasks.find_records({}, limit=1))
    await initialize_first_start(storage.setup, storage.devices, has_tasks=has_tasks)

    return Injector(
        [
            *(config, home, log, cursors, settings, webhook, storage.setup, apps),
            *(owner, storage.devices, PairingCodes(storage.devices, log), storage.tls),
            *(storage.network, vault, storage.vault_keys),
            *(access, storage.links, workspaces, workspace),
            *(tasks, approval_table, approvals, daily_budget, queue, submitter, uploads),
            *(reviews, TaskQueries(home, tasks, targets)),
            *(updater, creator, restorer, BackupTickets(), MaintenanceLock(), write_gate),
        ]
    )
