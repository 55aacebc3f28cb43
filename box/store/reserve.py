"""Preallocated disk space, so that the service can start and log an Undo on a full disk."""

import os
from contextlib import suppress
from pathlib import Path

from box.linux.fs.tree import closing_fd, open_directory
from box.linux.syscalls import syncfs

LOW_SPACE_BYTES = 2 << 20
# Released in blocks, because the process that filled the disk may consume the freed space. Each
# block is a separate file, because btrfs frees an extent only when all of it is unreferenced.
_BLOCK_FILE_COUNT = 16
_BLOCK_FILE_BYTES = 256 << 10


def get_free_bytes(path: Path) -> int:
    usage = os.statvfs(path)
    return usage.f_bavail * usage.f_frsize


def is_space_low(path: Path) -> bool:
    """While this is true, no task starts, and a task that is filling the disk is stopped."""
    return get_free_bytes(path) < LOW_SPACE_BYTES


def refill_reserve(reserve: Path) -> None:
    """Allocate the missing blocks in `reserve`, as far as the free space allows."""
    with suppress(OSError):
        if is_space_low(reserve):
            _commit_deletions(reserve)
        for name in set(map(str, range(_BLOCK_FILE_COUNT))).difference(os.listdir(reserve)):
            if get_free_bytes(reserve) >= 2 * LOW_SPACE_BYTES:
                with closing_fd(os.open(reserve / name, os.O_WRONLY | os.O_CREAT, 0o600)) as fd:
                    os.posix_fallocate(fd, 0, _BLOCK_FILE_BYTES)


def release_block(reserve: Path) -> bool:
    """Delete one block from `reserve`. Return False if none is left."""
    for file in reserve.glob("*"):
        file.unlink(missing_ok=True)
        _commit_deletions(reserve)
        return True
    return False


def release_for_startup(reserve: Path) -> None:
    if os.access(reserve, os.W_OK) and get_free_bytes(reserve) < _BLOCK_FILE_BYTES:
        release_block(reserve)


def _commit_deletions(directory: Path) -> None:
    """Sync the filesystem, which can reuse deleted blocks only after a commit."""
    with open_directory(directory) as fd:
        syncfs(fd)
