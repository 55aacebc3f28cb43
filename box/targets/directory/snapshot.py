"""Creating a task's starting copy: a btrfs snapshot, or else reflinks, or else a full copy.

With every method, a directory's copy is at `base/0/<task id>/<name>`. With a snapshot, `base/0` is
the entire subvolume, and the directory is renamed to that path inside it. Other directories are
copied into the snapshot, because inode numbers are unique only within one subvolume.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from box.errors import Conflict, DiskFull, is_disk_full
from box.linux.fs import btrfs
from box.linux.fs.content import try_reflink
from box.linux.fs.copying import DirectoryListing, copy_tree, walk_tree
from box.linux.fs.metadata import Metadata, drop_acls
from box.linux.fs.tree import (
    FILE_FLAGS,
    Tree,
    closing_fd,
    lstat_or_none,
    open_directory,
    suppress_missing,
)
from box.linux.mounts import list_mounts_below
from box.store import reserve
from box.store.layout import TaskPaths
from box.store.trash import purge_paths
from box.targets.directory.warnings.identity import read_root_ids, save_root_ids

# A snapshot flushes its entire subvolume, so copying a small directory is faster.
_MAX_SMALL_ENTRIES = 100
_MAX_SMALL_BYTES = 16 << 20
_BYTES_PER_ENTRY = 1024


def get_copy_path(paths: TaskPaths, roots: Mapping[str, str]) -> Path:
    """Return the top of the task's copy: a single directory itself, or the parent of several."""
    parent_directory = paths.snapshot / paths.directory.name
    return parent_directory / next(iter(roots)) if len(roots) == 1 else parent_directory


def copy_roots(paths: TaskPaths, roots: Mapping[str, str]) -> None:
    paths.directory.mkdir(0o711, exist_ok=True)
    paths.base.mkdir(0o700)
    root_ids = read_root_ids(roots)
    parent_directory = paths.snapshot / paths.directory.name
    targets = {Path(directory): parent_directory / name for name, directory in roots.items()}
    snapshotted = _try_snapshot(targets, paths) if btrfs.is_btrfs(paths.base) else []
    parent_directory.mkdir(parents=True, exist_ok=True)
    for directory, target in targets.items():
        if directory not in snapshotted:
            with _translate_copy_errors(directory):
                _copy_directory(directory, target)
    save_root_ids(paths, root_ids)


@contextmanager
def _translate_copy_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if is_disk_full(error):
            raise DiskFull(f"The disk filled up while {directory} was being copied.") from error
        raise Conflict("copy_failed", f"Could not copy {directory}: {error}.") from error


def _try_snapshot(targets: Mapping[Path, Path], paths: TaskPaths) -> list[Path]:
    """Snapshot the first subvolume that has a large directory. Return the directories covered."""
    by_subvolume: dict[Path, list[Path]] = defaultdict(list)
    for directory in targets:
        with suppress(OSError):
            if subvolume := _find_snapshot_source(directory):
                by_subvolume[subvolume].append(directory)
    for subvolume, directories in by_subvolume.items():
        try:
            if not all(map(_is_small, directories)):
                _snapshot_subvolume(
                    subvolume, {directory: targets[directory] for directory in directories}, paths
                )
                return directories
        except OSError:
            # Another filesystem, a swap file in the subvolume, a quota: a copy may still work.
            with _translate_copy_errors(directories[0]):
                purge_paths([paths.base])
                paths.base.mkdir(0o700)
    return []


def _find_snapshot_source(directory: Path) -> Path | None:
    # A nested mount or subvolume would be empty in a snapshot.
    if not btrfs.is_btrfs(directory) or list_mounts_below(directory):
        return None
    with open_directory(directory) as fd:
        return None if btrfs.contains_subvolume(fd) else btrfs.find_enclosing_subvolume(directory)


def _snapshot_subvolume(subvolume: Path, targets: Mapping[Path, Path], paths: TaskPaths) -> None:
    snapshot_root, second_snapshot = (
        paths.snapshot,
        paths.snapshot / f"{paths.directory.name}.whole",
    )
    with open_directory(subvolume) as fd:
        btrfs.create_snapshot(fd, snapshot_root)
    with open_directory(snapshot_root) as fd:
        # A subvolume cannot be renamed into itself. A second snapshot has the same inode numbers.
        if subvolume in targets:
            btrfs.create_snapshot(fd, second_snapshot)
        # Otherwise new entries would inherit the subvolume's group and default ACL.
        drop_acls(fd)
        Metadata(0, 0, 0o700).apply_to_fd(fd)
    (snapshot_root / paths.directory.name).mkdir(0o700)
    for directory, target in targets.items():
        source = (
            second_snapshot
            if directory == subvolume
            else snapshot_root / directory.relative_to(subvolume)
        )
        with open_directory(directory) as real_fd, open_directory(source.parent) as parent:
            if os.lstat(source.name, dir_fd=parent).st_ino != os.fstat(real_fd).st_ino:
                raise FileNotFoundError(source)
            os.rename(source.name, target, src_dir_fd=parent)


def _is_small(directory: Path) -> bool:
    """Stops scanning at `_MAX_SMALL_ENTRIES` entries or `_MAX_SMALL_BYTES` bytes."""
    pending, entry_count, size = [""], 0, 0
    with Tree({"": directory}) as tree:
        while pending:
            path = pending.pop()
            with suppress_missing(), os.scandir(tree.get_directory_fd(path)) as listing:
                for entry in listing:
                    entry_count += 1
                    size += entry.stat(follow_symlinks=False).st_size
                    if entry_count > _MAX_SMALL_ENTRIES or size > _MAX_SMALL_BYTES:
                        return False
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{path}{entry.name}/")
    return True


def _copy_directory(directory: Path, target: Path) -> None:
    with Tree({"": directory}) as tree:
        listings = list(walk_tree(tree))
        clone = _can_reflink(tree, listings, target.parent)
        remaining_bytes = reserve.get_free_bytes(target.parent)
        for listing in listings:
            remaining_bytes -= (
                1 + len(listing.files) + len(listing.special_files)
            ) * _BYTES_PER_ENTRY
            remaining_bytes -= 0 if clone else sum(_iterate_allocated_sizes(tree, listing))
            if remaining_bytes < 0:
                free_mb = reserve.get_free_bytes(target.parent) >> 20
                raise DiskFull(
                    f"A copy of {directory} does not fit in the {free_mb} MB that are free."
                )
    copy_tree(directory, target, listings, clone=clone)


def _iterate_allocated_sizes(tree: Tree, listing: DirectoryListing) -> Iterator[int]:
    with suppress_missing():
        parent = tree.get_directory_fd(listing.path)
        for name in listing.files:
            if status := lstat_or_none(name, parent):
                yield status.st_blocks * 512


def _can_reflink(tree: Tree, listings: list[DirectoryListing], target: Path) -> bool:
    listing = next((listing for listing in listings if listing.files), None)
    if listing:
        with (
            suppress_missing(),
            closing_fd(
                os.open(listing.files[0], FILE_FLAGS, dir_fd=tree.get_directory_fd(listing.path))
            ) as fd,
            closing_fd(os.open(target, os.O_WRONLY | os.O_TMPFILE, 0o600)) as probe_fd,
        ):
            return try_reflink(fd, probe_fd)
    return False
