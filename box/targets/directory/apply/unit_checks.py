"""Extending the conflict check to the unchanged files of databases and git repositories."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from box.changes.manifest import Change, Manifest, RepositoryState
from box.linux.fs.tree import Tree
from box.targets.directory.apply.conflicts import ApplyPlan, PathConflictError, check_conflicts
from box.targets.directory.apply.databases import find_database_conflicts
from box.targets.directory.apply.repositories import (
    RepositoryCheck,
    check_repositories,
    read_repository_state,
)


class UnitChecks:
    """Checks `changes`, a part of `manifest` in either direction, against the real `tree`."""

    def __init__(
        self,
        tree: Tree,
        manifest: Manifest,
        changes: Sequence[Change],
        git_directories: Collection[str],
    ) -> None:
        self.repositories = RepositoryCheck()
        self._tree = tree
        self._database_files = manifest.database_files
        self._task_paths = {change.path for change in manifest.changes if git_directories}
        self._changes = changes
        self._git_directories = git_directories

    def check_changes(self, expected: Mapping[str, RepositoryState], source: Path) -> ApplyPlan:
        """Raise PathConflictError, or return the plan. `source` has the new files' content."""
        self.repositories = check_repositories(
            self._tree,
            self._changes,
            directories=self._git_directories,
            expected=expected,
            task_paths=self._task_paths,
            source=source,
        )
        safe_changes = [
            change for change in self._changes if change.path not in self.repositories.omitted
        ]
        conflicts = [*self.repositories.conflicts, *self._find_database_conflicts()]
        return check_conflicts(self._tree, safe_changes, conflicts)

    def recheck_databases(self) -> None:
        """Call just before the swap. A journal that appears after it belongs to the new file."""
        if conflicts := self._find_database_conflicts():
            raise PathConflictError(conflicts)

    def recheck_repositories(self) -> None:
        """Call after the swap, so that a concurrent commit gets its objects back by rollback."""
        for directory in self.repositories.directories_losing_objects:
            state = read_repository_state(self._tree, directory, self._task_paths)
            if state != self.repositories.states[directory]:
                raise PathConflictError([directory or "./"])

    def _find_database_conflicts(self) -> list[str]:
        return find_database_conflicts(self._tree, self._changes, self._database_files)
