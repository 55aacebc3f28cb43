"""Recognising a SQLite database's files in a change list."""

import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import ExitStack

from box.changes.manifest import Change
from box.changes.scan import ScannedChange
from box.changes.sqlite_image import DatabaseImage
from box.changes.stack import Node
from box.linux.fs.tree import FILE_FLAGS, closing_fd

WAL, ROLLBACK_JOURNAL, SHARED_MEMORY = AUXILIARY_SUFFIXES = ("-wal", "-journal", "-shm")
_MIN_PAGE_SIZE = 512


def get_database_path(path: str) -> str:
    """Return the database that `path` belongs to if it is a journal, or else `path` itself."""
    return path.rpartition("-")[0] if path.endswith(AUXILIARY_SUFFIXES) else path


def is_database_size(size: int) -> bool:
    """Unlike a test of the header, this needs no read and holds for encrypted databases too."""
    return size % _MIN_PAGE_SIZE == 0


def may_be_database(change: Change) -> bool:
    entries = (entry for entry in (change.before, change.after) if entry)
    return any(entry.kind == "file" and is_database_size(entry.size) for entry in entries)


def drop_database_reads(changes: dict[str, ScannedChange], start: Node) -> None:
    """Remove from `changes` what SQLite writes while it only reads.

    A reader creates or removes empty journals and shared memory, checkpoints the write-ahead
    log, and rolls back an interrupted transaction.
    """
    journals = (path for path in changes if path.endswith(AUXILIARY_SUFFIXES))
    for database in {get_database_path(path) for path in journals}:
        paths = [database + suffix for suffix in ("", *AUXILIARY_SUFFIXES)]
        before = {path: start.find_node(path) for path in paths}
        after = {path: changes[path].after if path in changes else before[path] for path in paths}
        if not (is_database(after[database]) and _are_files([*before.values(), *after.values()])):
            continue
        modes = {node.status.st_mode for node in (before[database], after[database]) if node}
        is_comparable = len(modes) == 1 and is_database(before[database])
        is_read_only = is_comparable and _has_same_content(database, before, after)
        for path in changes.keys() & paths:
            if is_read_only or (path != database and _holds_no_data(changes[path].change)):
                del changes[path]


def is_database(node: Node | None) -> bool:
    if node is None or not stat.S_ISREG(node.status.st_mode):
        return False
    with closing_fd(os.open(node.backing_path, FILE_FLAGS)) as fd:
        return os.pread(fd, 16, 0) == b"SQLite format 3\0"


def _are_files(nodes: Iterable[Node | None]) -> bool:
    return all(stat.S_ISREG(node.status.st_mode) for node in nodes if node)


def _holds_no_data(change: Change) -> bool:
    sizes = (entry.size for entry in (change.before, change.after) if entry)
    return change.path.endswith(SHARED_MEMORY) or not any(sizes)


def _has_same_content(
    database: str, before: Mapping[str, Node | None], after: Mapping[str, Node | None]
) -> bool:
    with ExitStack() as stack:

        def open_image(nodes: Mapping[str, Node | None]) -> DatabaseImage:
            fds = {
                path.removeprefix(database): stack.enter_context(
                    closing_fd(os.open(node.backing_path, FILE_FLAGS))
                )
                for path, node in nodes.items()
                if node
            }
            image = DatabaseImage(fds[""], os.fstat(fds[""]).st_size)
            if ROLLBACK_JOURNAL in fds:
                image.apply_rollback_journal(fds[ROLLBACK_JOURNAL])
            if WAL in fds and not image.overrides:
                image.apply_wal(fds[WAL])
            return image

        return open_image(before).has_same_content(open_image(after))
