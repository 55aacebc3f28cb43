"""Comparing the real directories with a change list's expected state. Read-only."""

import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from box.changes.manifest import Change, Entry
from box.errors import Conflict
from box.linux.fs.content import (
    has_writer,
    hash_file,
    hash_symlink,
    read_ahead,
    split_read_ahead_batches,
)
from box.linux.fs.handles import get_handle
from box.linux.fs.metadata import Metadata
from box.linux.fs.tree import (
    DIRECTORY_FLAGS,
    FILE_FLAGS,
    Tree,
    closing_fd,
    iterate_ancestors,
    split_path,
    suppress_missing,
)


class PathConflictError(Conflict):
    def __init__(self, paths: Iterable[str]) -> None:
        unique_paths = set(paths)
        self.paths = sorted(
            unique_paths - {parent for path in unique_paths for parent in iterate_ancestors(path)}
        )
        summary = ", ".join(self.paths[:5]) + (" and more" if len(self.paths) > 5 else "")
        super().__init__(
            "conflict",
            "Nothing was changed, because these paths were modified or are open for writing: "
            f"{summary}. Restore or close them, and try again.",
            conflicts=self.paths,
        )


@dataclass
class ApplyPlan:
    required_changes: list[Change] = field(default_factory=list)
    """Excludes directories that already exist, are already deleted, or cannot be removed."""
    metadata: dict[str, Metadata] = field(default_factory=dict)
    """The metadata of each real entry that a change replaces or deletes."""
    hardlinks: dict[str, str] = field(default_factory=dict)
    """The file handle of each such entry that has more than one hard link."""
    directory_modes: list[Change] = field(default_factory=list)
    """Mode changes of existing directories, which are not in `required_changes`."""


def verify_entry(parent: int, name: str, expected: Entry) -> Metadata | None:
    """Return the metadata of `name`, or None if it differs from `expected` or has a writer."""
    with suppress_missing():
        status = os.lstat(name, dir_fd=parent)
        if expected.kind == "link":
            is_match = (
                stat.S_ISLNK(status.st_mode) and hash_symlink(name, parent) == expected.sha256
            )
            return Metadata.from_stat(status) if is_match else None
        if expected.kind == "folder":
            with closing_fd(os.open(name, DIRECTORY_FLAGS, dir_fd=parent)) as fd:
                return Metadata.from_stat(status, fd)
        if stat.S_ISREG(status.st_mode) and status.st_size == expected.size:
            # BlockingIOError: another program holds a write lease, as a file server does.
            with (
                suppress(BlockingIOError),
                closing_fd(os.open(name, FILE_FLAGS, dir_fd=parent)) as fd,
            ):
                return verify_file(fd, expected)
    return None


def verify_file(fd: int, expected: Entry) -> Metadata | None:
    """Like `verify_entry`, for the open file `fd`."""
    status = os.fstat(fd)
    if not stat.S_ISREG(status.st_mode) or has_writer(fd) or hash_file(fd) != expected.sha256:
        return None
    return Metadata.from_stat(status, fd)


def check_conflicts(
    tree: Tree, changes: Sequence[Change], conflicts: Iterable[str] = ()
) -> ApplyPlan:
    """Return the plan, or raise PathConflictError with the mismatched paths and `conflicts`."""
    checker = _ConflictChecker(tree)
    checker.conflicts += conflicts
    for batch in split_read_ahead_batches(
        [(change, change.before) for change in reversed(changes) if change.before]
    ):
        for change, _ in batch:
            if (status := tree.lstat(change.path)) and stat.S_ISREG(status.st_mode):
                parent, name = tree.resolve_parent(change.path)
                read_ahead(name, parent)
                if status.st_nlink > 1 and (handle := get_handle(name, parent)):
                    checker.plan.hardlinks[change.path] = handle
        for change, expected in batch:
            checker.check_present(change, expected)
    for change in changes:
        if not change.before:
            checker.check_absent(change)
    if checker.conflicts:
        raise PathConflictError(checker.conflicts)
    plan = checker.plan
    plan.required_changes.sort(key=lambda change: change.path)
    return plan


class _ConflictChecker:
    def __init__(self, tree: Tree) -> None:
        self.plan = ApplyPlan()
        self.conflicts: list[str] = []
        self._tree = tree
        self._vacated: set[str] = set()
        self._new_directories: set[str] = set()

    def check_present(self, change: Change, expected: Entry) -> None:
        metadata = None
        with suppress_missing():
            metadata = verify_entry(*self._tree.resolve_parent(change.path), expected)
        if change.is_directory_mode_change and metadata:
            self.plan.metadata[change.path] = metadata
            self.plan.directory_modes.append(change)
            return
        if change.is_directory:
            is_absent = metadata is None and self._tree.lstat(change.path) is None
            if is_absent or (metadata and not self._can_remove(change.path)):
                return
        self._vacated.add(change.path.removesuffix("/"))
        if metadata:
            self.plan.metadata[change.path] = metadata
            self.plan.required_changes.append(change)
        else:
            self.conflicts.append(change.path)

    def check_absent(self, change: Change) -> None:
        path, parent = change.path, split_path(change.path)[0]
        if parent not in self._new_directories and path.removesuffix("/") not in self._vacated:
            status = self._tree.lstat(path)
            if status and change.is_directory and stat.S_ISDIR(status.st_mode):
                return
            if status or not self._is_directory(parent):
                self.conflicts.append(path)
                return
        self.plan.required_changes.append(change)
        if change.is_directory:
            self._new_directories.add(path)

    def _can_remove(self, directory: str) -> bool:
        """Return False if `directory` would stay non-empty, or is a mount point or subvolume."""
        fd, parent = self._tree.get_directory_fd(directory), self._tree.resolve_parent(directory)[0]
        is_emptied = all(directory + name in self._vacated for name in os.listdir(fd))
        return is_emptied and os.fstat(fd).st_dev == os.fstat(parent).st_dev

    def _is_directory(self, path: str) -> bool:
        with suppress_missing():
            self._tree.get_directory_fd(path)
            return True
        return False
