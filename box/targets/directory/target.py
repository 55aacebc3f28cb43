"""The owner's directories as a task's target: the task works on a copy, and Keep applies it."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from box.changes.manifest import Manifest, get_leaf_changes, read_manifest, summarize_changes
from box.changes.seal import Discard, seal_layer
from box.errors import BoxError, Conflict
from box.eventlog.log import EventLog
from box.linux.accounts import Account, find_account
from box.models.changes import ChangeWarning, KeepRequest, PathChange, UndoPreview
from box.models.event_types import ReviewChanged
from box.models.records import Run, TaskRecord
from box.models.tasks import Review
from box.sandbox.ids import IdRange
from box.sandbox.overlay import LowerLayers
from box.store.layout import Home
from box.store.trash_collector import TrashCollector
from box.targets.base import Commit, Placement
from box.targets.directory.access import DirectoryAccess
from box.targets.directory.aliases import AliasStore
from box.targets.directory.apply.applier import ChangeApplier, translate_write_error
from box.targets.directory.apply.conflicts import PathConflictError
from box.targets.directory.apply.undo_store import UndoStore
from box.targets.directory.locks import DirectoryLockManager
from box.targets.directory.policy import DirectorySealPolicy
from box.targets.directory.rules import DirectoryRules
from box.targets.directory.snapshot import copy_roots, get_copy_path
from box.targets.directory.warnings.confirmation import get_warnings

logger = logging.getLogger(__name__)


class DirectoryTarget:
    def __init__(
        self,
        home: Home,
        log: EventLog,
        access: DirectoryAccess,
        locks: DirectoryLockManager,
        links: AliasStore,
        ids: IdRange,
        trash: TrashCollector,
    ) -> None:
        self._home = home
        self._log = log
        self._access = access
        self._locks = locks
        self._links = links
        self._ids = ids
        self._trash = trash

    @asynccontextmanager
    async def admit_task(self, task_id: str, user_paths: list[str]) -> AsyncIterator[Placement]:
        """Check the directories `user_paths`, as the owner typed them, and copy them."""
        rules = await self._access.get_rules()
        roots = await asyncio.to_thread(rules.resolve_roots, user_paths)
        await self._copy_directories(task_id, roots)
        yield Placement(await self._links.get_or_create_alias(roots), roots, rules.owner.name)

    async def prepare_requeue(self, task: TaskRecord) -> None:
        await self._copy_directories(task.id, _get_roots(task))

    async def prepare_lower_layers(
        self, task: TaskRecord, uid: int
    ) -> tuple[Run, list[LowerLayers]]:
        paths, owner = self._home.get_task_paths(task.id), await asyncio.to_thread(_get_owner, task)
        supplementary_gids = [gid for gid in owner.groups if gid != owner.gid]
        groups = dict(zip(supplementary_gids, self._ids.group_ids, strict=False))
        layer = str(get_copy_path(paths, _get_roots(task)).relative_to(paths.base))
        lowers = LowerLayers(paths.base, [layer], {owner.uid: uid}, {owner.gid: uid} | groups)
        return Run(uid=uid, groups=list(groups.values())), [lowers]

    def seal_layer(self, task: TaskRecord, run: Run, discard: Discard) -> Manifest:
        paths, roots = self._home.get_task_paths(task.id), _get_roots(task)
        task_account = Account(task.id, run.uid, run.uid, tuple(run.groups))
        policy = DirectorySealPolicy(_get_owner(task), task_account, paths, roots)
        return seal_layer(paths, [get_copy_path(paths, roots)], policy, discard)

    async def publish_result(self, task: TaskRecord, manifest: Manifest, commit: Commit) -> None:
        changes = (
            await asyncio.to_thread(summarize_changes, manifest.changes) if manifest.changes else []
        )
        pending = ReviewChanged(task=task.id, result="pending", review="pending", changes=changes)
        await commit(after=[pending])

    async def keep(self, task: TaskRecord, request: KeepRequest, who: str) -> list[PathChange]:
        rules = await self._access.get_rules()
        async with self._open_transaction(task, who, conflict_review="conflict") as applier:

            def apply_changes() -> tuple[list[PathChange], bool]:
                _check_roots(task, rules)
                kept, is_complete = applier.keep(
                    rules.owner, request.paths, confirm=request.confirm
                )
                return summarize_changes(kept), is_complete

            changes, is_complete = await asyncio.to_thread(apply_changes)
            await self._log.append(
                ReviewChanged(
                    task=task.id,
                    result="kept",
                    review="kept" if is_complete else "pending",
                    who=who,
                    changes=changes,
                    transaction=applier.token,
                )
            )
        return changes

    async def unkeep(self, task: TaskRecord, who: str) -> list[PathChange]:
        async with self._open_transaction(task, who) as applier:
            reverted = await self._revert_changes(task, applier, who)
            await self._log.append(reverted)
        return reverted.changes or []

    async def undo(self, task: TaskRecord, who: str, commit: Commit) -> None:
        async with self._open_transaction(task, who) as applier:
            is_kept = task.has_kept_changes or await asyncio.to_thread(applier.has_kept_changes)
            await commit(before=[await self._revert_changes(task, applier, who)] if is_kept else [])
        await self._trash.delete(self._home.get_task_paths(task.id).results)

    async def preview_undo(self, task: TaskRecord, limit: int | None) -> UndoPreview:
        def build_preview() -> UndoPreview:
            kept_paths, manifest = (
                self.get_kept_paths(task),
                read_manifest(self._home.get_task_paths(task.id)),
            )
            changes = [
                change for change in get_leaf_changes(manifest.changes) if change.path in kept_paths
            ]
            return UndoPreview(
                removed=[change.path for change in changes if not change.before],
                restored=[change.path for change in changes if change.before],
            )

        return await asyncio.to_thread(build_preview)

    async def release(self, task: TaskRecord) -> None:
        """A copy is private to its task, so there is no reference to drop."""

    def get_kept_paths(self, task: TaskRecord) -> set[str]:
        if not task.has_kept_changes:
            return set()
        return set(UndoStore(self._home.timemachine / task.id).read_record().paths)

    def get_warnings(self, task: TaskRecord, manifest: Manifest) -> list[ChangeWarning]:
        paths, owner = self._home.get_task_paths(task.id), find_account(task.owner or "")
        return get_warnings(manifest, paths, _get_roots(task), owner)

    async def _copy_directories(self, task_id: str, roots: dict[str, str]) -> None:
        async with self._locks.acquire(roots.values()):
            await asyncio.to_thread(copy_roots, self._home.get_task_paths(task_id), roots)

    async def _revert_changes(
        self, task: TaskRecord, applier: ChangeApplier, who: str
    ) -> ReviewChanged:
        """Apply the kept changes backward, and return the event that commits that."""
        owner = (await self._access.get_rules()).owner
        changes = await asyncio.to_thread(lambda: summarize_changes(applier.revert_changes(owner)))
        return ReviewChanged(
            task=task.id,
            result="reverted",
            review="pending",
            who=who,
            changes=changes,
            transaction=applier.token,
        )

    @asynccontextmanager
    async def _open_transaction(
        self, task: TaskRecord, who: str, *, conflict_review: Review | None = None
    ) -> AsyncIterator[ChangeApplier]:
        """The block commits by logging the applier's token. Otherwise it is rolled back.

        After a conflict the task's review becomes `conflict_review`, or else stays as it is.
        """
        roots = _get_roots(task)
        async with self._locks.acquire(roots.values()):
            applier = ChangeApplier(self._home, task.id, roots)
            try:
                yield applier
            except Exception as error:
                await self._locks.resolve_transaction(task.id, applier)
                if isinstance(error, PathConflictError):
                    await self._log.append(
                        ReviewChanged(
                            task=task.id,
                            result="conflict",
                            review=conflict_review or task.review or "pending",
                            who=who,
                            conflicts=error.paths,
                        )
                    )
                elif isinstance(error, OSError):
                    raise translate_write_error(error) from error
                raise
            try:
                await self._locks.resolve_transaction(task.id, applier)
            except BoxError as error:
                logger.warning("Task %s is committed, but its cleanup failed: %s", task.id, error)


def _get_roots(task: TaskRecord) -> dict[str, str]:
    assert task.roots
    return task.roots


def _get_owner(task: TaskRecord) -> Account:
    account = find_account(task.owner or "")
    if account is None:
        raise Conflict("no_owner", f"The owner's account, {task.owner}, no longer exists.")
    return account


def _check_roots(task: TaskRecord, rules: DirectoryRules) -> None:
    for directory in map(Path, _get_roots(task).values()):
        # A directory that is missing, or has become a link, is reported as conflicts.
        if directory.is_dir() and directory.resolve() == directory:
            rules.check_directory(directory)
