"""Keep and Undo Keep for one task. Every method blocks."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from box.changes.manifest import MANIFEST_VERSION, Change, Manifest, get_move_sources, read_manifest
from box.changes.units import get_unit_keys
from box.errors import BoxError, Conflict, DiskFull, is_disk_full
from box.linux.accounts import Account
from box.store.layout import Home
from box.targets.directory.apply.index_refresh import ignore_git_index_refresh
from box.targets.directory.apply.journal import Intent, Journal
from box.targets.directory.apply.permissions import check_keep_permissions, check_write_permissions
from box.targets.directory.apply.planner import (
    EntrySpec,
    plan_directory_modes,
    plan_keep,
    plan_revert,
)
from box.targets.directory.apply.repositories import find_repositories
from box.targets.directory.apply.selection import select_changes
from box.targets.directory.apply.transaction import Transaction, build_intent, open_real_tree
from box.targets.directory.apply.undo_store import KeptRecord, UndoStore
from box.targets.directory.apply.unit_checks import UnitChecks
from box.targets.directory.warnings.confirmation import get_warnings, require_confirmation


class ChangeApplier:
    """Call `keep` or `revert_changes`, then log `token` to commit.

    Always call `resolve_transaction` afterwards, also after an error.
    """

    def __init__(self, home: Home, task_id: str, roots: dict[str, str]) -> None:
        self._paths = home.get_task_paths(task_id)
        self._roots = roots
        self._tree = open_real_tree(roots)
        self._journal = Journal(home.journal, task_id)
        self._undo_store = UndoStore(home.timemachine / task_id)
        self._transaction: Transaction | None = None

    @property
    def token(self) -> str:
        assert self._transaction
        return self._transaction.token

    def has_kept_changes(self) -> bool:
        return bool(self._undo_store.read_record().paths)

    def keep(
        self, owner: Account, requested_paths: Collection[str] | None, *, confirm: bool = False
    ) -> tuple[list[Change], bool]:
        """Apply `requested_paths`, or all if None. Return the changes, and whether none remain."""
        manifest, record = read_manifest(self._paths), self._undo_store.read_record()
        changes = ignore_git_index_refresh(self._tree, manifest.changes, self._paths.base)
        by_path = {change.path: change for change in changes}
        kept = set(record.paths)
        remaining = [change for change in changes if change.path not in kept]
        warnings = get_warnings(manifest, self._paths, self._roots, owner)
        git_directories = self._find_git_directories(manifest, by_path)
        warned_paths = {warning.path for warning in warnings}
        unit_keys = get_unit_keys(changes, git_directories, warned_paths) if requested_paths else {}
        selected = select_changes(remaining, requested_paths, unit_keys)
        if not confirm:
            require_confirmation(warnings, selected)
        checks = UnitChecks(self._tree, manifest, selected, git_directories)
        plan = checks.check_changes(manifest.repositories, self._paths.upper)
        check_keep_permissions(self._tree, plan, owner)
        required_paths = {change.path for change in (*plan.required_changes, *plan.directory_modes)}
        paths = [change.path for change in selected]
        record = KeptRecord.model_construct(
            paths=record.paths + paths,
            unneeded=record.unneeded + [path for path in paths if path not in required_paths],
            saved=record.saved | plan.metadata,
            hardlinks=record.hardlinks | plan.hardlinks,
            repositories=checks.repositories.states | record.repositories,
        )
        specs = plan_keep(self._tree, plan, by_path, self._paths.upper, owner)
        modes = plan_directory_modes(self._tree, plan)
        intent = build_intent(self._tree, self._roots, plan.required_changes, modes)
        self._run_transaction(intent, specs, checks, record, plan.required_changes)
        return selected, len(selected) == len(remaining)

    def revert_changes(self, owner: Account) -> list[Change]:
        """Apply the kept changes in reverse, and return them."""
        manifest, record = read_manifest(self._paths), self._undo_store.read_record()
        paths, unneeded = set(record.paths), set(record.unneeded)
        kept = {change.path: change for change in manifest.changes if change.path in paths}
        moved_to = {source: target for target, source in get_move_sources(kept.values()).items()}
        inverse = [
            Change(path, change.after, change.before, moved_to.get(path))
            for path, change in kept.items()
            if path not in unneeded
        ]
        inverse = ignore_git_index_refresh(self._tree, inverse, self._paths.upper)
        git_directories = self._find_git_directories(manifest, kept)
        checks = UnitChecks(self._tree, manifest, inverse, git_directories)
        plan = checks.check_changes(record.repositories, self._undo_store.files)
        check_write_permissions(self._tree, plan, owner)
        specs = plan_revert(plan, record, kept, self._undo_store.files)
        modes = plan_directory_modes(self._tree, plan, record.saved)
        intent = build_intent(self._tree, self._roots, plan.required_changes, modes)
        self._run_transaction(intent, specs, checks, KeptRecord(), [])
        return [change for path, change in kept.items() if path not in checks.repositories.omitted]

    def resolve_transaction(self, committed_token: str | None) -> list[Path]:
        """Complete or roll back the open transaction, if any. Return the rescued files' paths."""
        with self._tree:
            transaction = self._transaction or self._load_transaction()
            self._transaction = None
            if transaction is None:
                return []
            committed = transaction.token == committed_token
            transaction.resolve_transaction(committed=committed)
        self._undo_store.resolve_transaction(committed=committed)
        self._journal.close()
        return transaction.rescued

    def _find_git_directories(self, manifest: Manifest, paths: Collection[str]) -> Collection[str]:
        if manifest.version < MANIFEST_VERSION:
            return find_repositories(self._tree, paths)
        return manifest.repositories

    def _run_transaction(
        self,
        intent: Intent,
        specs: Mapping[str, EntrySpec],
        checks: UnitChecks,
        record: KeptRecord,
        displaced: Sequence[Change],
    ) -> None:
        self._transaction = Transaction(self._tree, self._journal, intent, self._undo_store.rescued)
        self._journal.write_intent(intent)
        sync_record = self._undo_store.prepare_record(record, self._paths.base, displaced)
        inodes = self._transaction.stage_entries(specs)
        # On one filesystem, the staging sync has already flushed most of this.
        sync_record()
        checks.recheck_databases()
        self._transaction.swap_entries(specs, inodes)
        checks.recheck_repositories()

    def _load_transaction(self) -> Transaction | None:
        intent = self._journal.read_intent()
        if intent is None:
            return None
        return Transaction(self._tree, self._journal, intent, self._undo_store.rescued)


def translate_write_error(error: OSError) -> BoxError:
    summary = f"Nothing was changed: could not write {error.filename or 'to the disk'}"
    if is_disk_full(error):
        return DiskFull(f"{summary}, because the disk is full.")
    return Conflict("write_failed", f"{summary}: {error.strerror or error}.")
