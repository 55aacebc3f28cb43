"""Copies a directory tree as root, while its owner may be modifying it."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from box.linux.fs.content import copy_bytes, try_reflink
from box.linux.fs.metadata import ACCESS_ACL, DEFAULT_ACL, Metadata
from box.linux.fs.tree import FILE_FLAGS, NEW_FILE_FLAGS, Tree, is_missing_error, suppress_missing
from box.linux.parallel import run_in_subprocesses

_BATCH_SIZE = 256
_MIN_FILES_PER_PROCESS = 1000


@dataclass
class DirectoryListing:
    """The non-directory entries of one directory. `path` is "" or ends with "/"."""

    path: str
    files: list[str] = field(default_factory=list)
    special_files: list[str] = field(default_factory=list)


def walk_tree(tree: Tree) -> Iterator[DirectoryListing]:
    """Yield a listing of each directory, parents first. Skip directories deleted meanwhile."""
    pending = [""]
    while pending:
        listing = DirectoryListing(pending.pop())
        try:
            entries = os.scandir(tree.get_directory_fd(listing.path))
        except OSError as error:
            if is_missing_error(error) and listing.path:
                continue
            raise
        with entries:
            for entry in entries:
                if entry.is_file(follow_symlinks=False):
                    listing.files.append(entry.name)
                elif entry.is_dir(follow_symlinks=False):
                    pending.append(f"{listing.path}{entry.name}/")
                else:
                    listing.special_files.append(entry.name)
        yield listing


def copy_tree(source: Path, target: Path, listings: list[DirectoryListing], *, clone: bool) -> None:
    """Copy the entries in `listings`, with their owners, modes, mtimes and ACLs.

    Large trees are copied by several processes.
    """
    target.mkdir(0o700)
    with _open_trees(source, target) as (source_tree, target_tree):
        for listing in listings[1:]:
            parent_fd, name = target_tree.resolve_parent(listing.path)
            os.mkdir(name, 0o700, dir_fd=parent_fd)
        batches = [
            DirectoryListing(listing.path, listing.files[start : start + _BATCH_SIZE])
            for listing in listings
            for start in range(0, len(listing.files), _BATCH_SIZE)
        ]
        file_count = sum(len(batch.files) for batch in batches)
        process_count = min(len(os.sched_getaffinity(0)), 8, file_count // _MIN_FILES_PER_PROCESS)
        if process_count > 1:
            partitions = (batches[index::process_count] for index in range(process_count))
            run_in_subprocesses(
                [partial(_copy_files, source, target, partition, clone) for partition in partitions]
            )
        else:
            _copy_files(source, target, batches, clone)
        for listing in reversed(listings):
            _finalize_directory(source_tree, target_tree, listing)


def copy_file(source_fd: int, target_dir_fd: int | None, name: str, *, clone: bool = True) -> None:
    status = os.fstat(source_fd)
    if not stat.S_ISREG(status.st_mode):
        return
    target_fd = os.open(name, NEW_FILE_FLAGS, 0o600, dir_fd=target_dir_fd)
    try:
        if status.st_size and not (clone and try_reflink(source_fd, target_fd)):
            copy_bytes(source_fd, target_fd, status)
        _filter_portable_xattrs(Metadata.from_stat(status, source_fd)).apply_to_fd(target_fd)
    finally:
        os.close(target_fd)


def _copy_files(source: Path, target: Path, batches: list[DirectoryListing], clone: bool) -> None:
    with _open_trees(source, target) as (source_tree, target_tree):
        for batch in batches:
            target_dir_fd = target_tree.get_directory_fd(batch.path)
            for name in batch.files:
                with suppress_missing():
                    fd = os.open(name, FILE_FLAGS, dir_fd=source_tree.get_directory_fd(batch.path))
                    try:
                        copy_file(fd, target_dir_fd, name, clone=clone)
                    finally:
                        os.close(fd)


def _finalize_directory(source_tree: Tree, target_tree: Tree, listing: DirectoryListing) -> None:
    """Copy the special files of `listing`, and then the directory's own metadata."""
    target_fd = target_tree.get_directory_fd(listing.path)
    with suppress_missing():
        source_fd = source_tree.get_directory_fd(listing.path)
        for name in listing.special_files:
            with suppress_missing():
                copy_special_file(name, source_fd, name, target_fd)
        _filter_portable_xattrs(Metadata.from_stat(os.fstat(source_fd), source_fd)).apply_to_fd(
            target_fd
        )


def copy_special_file(
    source: str, source_dir_fd: int | None, name: str, target_dir_fd: int | None
) -> None:
    """Copy a symlink, or recreate a FIFO or socket. Device nodes are skipped."""
    status = os.lstat(source, dir_fd=source_dir_fd)
    if stat.S_ISLNK(status.st_mode):
        os.symlink(os.readlink(source, dir_fd=source_dir_fd), name, dir_fd=target_dir_fd)
    elif stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode):
        os.mknod(name, status.st_mode, dir_fd=target_dir_fd)
    else:
        return
    Metadata.from_stat(status).apply_to_name(name, target_dir_fd)


def _filter_portable_xattrs(metadata: Metadata) -> Metadata:
    """Drop all xattrs except ACLs, since the target filesystem may not support them."""
    if not metadata.xattrs:
        return metadata
    acls = {
        name: value for name, value in metadata.xattrs.items() if name in (ACCESS_ACL, DEFAULT_ACL)
    }
    return replace(metadata, xattrs=acls)


@contextmanager
def _open_trees(source: Path, target: Path) -> Iterator[tuple[Tree, Tree]]:
    with Tree({"": source}) as source_tree, Tree({"": target}) as target_tree:
        yield source_tree, target_tree
