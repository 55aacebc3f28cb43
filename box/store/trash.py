"""Two-phase deletion: a rename into the trash directory, then a removal that can be retried."""

import errno
import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from itertools import batched
from pathlib import Path

from box.errors import is_disk_full
from box.linux.fs import btrfs
from box.linux.processes import run_program
from box.store.layout import LAYER_SUFFIX


def move_to_trash(trash: Path, paths: Iterable[Path]) -> list[Path]:
    """Rename `paths` into `trash`, and return the new paths to pass to `purge_paths`."""
    moved = []
    for path in paths:
        with suppress(OSError):
            path.rmdir()
            continue
        target = trash / f"{secrets.token_hex(6)}-{path.name}"
        try:
            path.rename(target)
            moved.append(target)
        except FileNotFoundError:
            continue
        except OSError as error:
            if not is_disk_full(error):
                raise
            purge_paths([path])
    return moved


def purge_paths(paths: list[Path]) -> None:
    for path in paths:
        if path.name.endswith("base") and path.is_dir() and btrfs.is_btrfs(path):
            _delete_snapshots(path, depth=3)
    _remove_trees(paths)


def _remove_trees(paths: list[Path]) -> None:
    for batch in batched(paths, 200, strict=False):
        # rm handles any depth, and does not hold the GIL.
        run_program("rm", "-rf", "--one-file-system", "--", *batch)


def _delete_snapshots(directory: Path, depth: int) -> None:
    with os.scandir(directory) as entries:
        children = [Path(entry) for entry in entries if entry.is_dir(follow_symlinks=False)]
    for child in children:
        if btrfs.is_subvolume(child):
            _delete_snapshot(child, depth)
        elif depth > 1:
            _delete_snapshots(child, depth - 1)


def _delete_snapshot(snapshot: Path, depth: int) -> None:
    # btrfs frees a subvolume asynchronously, so free the task's layer first: the disk may be full.
    _remove_trees(list(snapshot.glob(f"*{LAYER_SUFFIX}")))
    try:
        btrfs.delete_subvolume(snapshot)
    except OSError as error:
        if error.errno != errno.ENOTEMPTY:
            raise
        _delete_snapshots(snapshot, depth - 1)
        btrfs.delete_subvolume(snapshot)
