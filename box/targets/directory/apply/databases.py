"""Checking the unchanged files of each SQLite database that a change list touches.

A journal describes one particular version of its database. Replacing either file while the other
has changed loses committed rows, or corrupts the database.
"""

import os
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence

from box.changes.databases import (
    AUXILIARY_SUFFIXES,
    SHARED_MEMORY,
    get_database_path,
    is_database_size,
    may_be_database,
)
from box.changes.manifest import Change, Entry
from box.linux.fs.content import has_writer, hash_file
from box.linux.fs.tree import FILE_FLAGS, NAME_MAX, Tree, closing_fd, split_path, suppress_missing
from box.targets.directory.apply.conflicts import verify_entry


def read_database_files(start: Tree, changes: Sequence[Change]) -> dict[str, Entry]:
    """Return the starting state of those unchanged files that hold data."""
    entries = {}
    for path in _find_related_files(start, changes):
        status = start.lstat(path)
        if status and stat.S_ISREG(status.st_mode) and _holds_data(path, status):
            parent, name = start.resolve_parent(path)
            with closing_fd(os.open(name, FILE_FLAGS, dir_fd=parent)) as fd:
                entries[path] = Entry("file", hash_file(fd), status.st_size)
    return entries


def find_database_conflicts(
    tree: Tree, changes: Sequence[Change], expected: Mapping[str, Entry]
) -> list[str]:
    """Return the unchanged files that differ from `expected`, or that a program has open."""
    conflicts = []
    for path in _find_related_files(tree, changes, expected):
        status = tree.lstat(path)
        if path in expected:
            is_as_expected = bool(
                status and verify_entry(*tree.resolve_parent(path), expected[path])
            )
        elif status and stat.S_ISREG(status.st_mode):
            is_as_expected = not (_holds_data(path, status) or _is_open_for_writing(tree, path))
        else:
            continue
        if not is_as_expected:
            conflicts.append(path)
    return conflicts


def _find_related_files(
    tree: Tree, changes: Sequence[Change], known: Collection[str] = ()
) -> Iterator[str]:
    """Yield the other possible files of each database that has a file in `changes`."""
    databases = {change.path for change in changes if may_be_database(change)}
    for change in changes:
        if (path := get_database_path(change.path)) != change.path and split_path(path + "-")[
            1
        ] != "-":
            status = tree.lstat(path)
            is_file = status and stat.S_ISREG(status.st_mode)
            if path in known or (status and is_file and is_database_size(status.st_size)):
                databases.add(path)
    paths = {database + suffix for database in databases for suffix in ("", *AUXILIARY_SUFFIXES)}
    for path in sorted(paths - {change.path for change in changes}):
        if len(os.fsencode(split_path(path)[1])) <= NAME_MAX:
            yield path


def _holds_data(path: str, status: os.stat_result) -> bool:
    return status.st_size > 0 and not path.endswith(SHARED_MEMORY)


def _is_open_for_writing(tree: Tree, path: str) -> bool:
    with suppress_missing():
        parent, name = tree.resolve_parent(path)
        with closing_fd(os.open(name, FILE_FLAGS, dir_fd=parent)) as fd:
            return has_writer(fd)
    return False
