"""Subvolumes and snapshots, through the ioctls in linux/btrfs.h."""

import ctypes
import errno
import fcntl
import os
import struct
from collections.abc import Iterator
from pathlib import Path

from box.linux.fs.tree import open_directory
from box.linux.syscalls import check_errno, libc

_BTRFS_SUPER_MAGIC = 0x9123683E
_SUBVOLUME_INODE = 256
_SNAP_CREATE = 0x50009401
_SNAP_DESTROY = 0x5000940F
_INO_LOOKUP = 0xD0009412
_GET_SUBVOL_ROOTREF = 0xD000943D
_ARGUMENT_SIZE = 4096


def is_btrfs(path: Path) -> bool:
    statfs = ctypes.create_string_buffer(256)
    check_errno(libc.statfs(bytes(path), statfs), path)
    return bool(struct.unpack_from("I", statfs)[0] == _BTRFS_SUPER_MAGIC)


def is_subvolume(path: Path) -> bool:
    return path.lstat().st_ino == _SUBVOLUME_INODE and not path.is_symlink() and is_btrfs(path)


def find_enclosing_subvolume(directory: Path) -> Path | None:
    """Return the subvolume root among `directory` and its ancestors on the same device, if any."""
    device = directory.stat().st_dev
    for candidate in (directory, *directory.parents):
        if candidate.stat().st_dev != device:
            return None
        if is_subvolume(candidate):
            return candidate
    return None


def contains_subvolume(dir_fd: int) -> bool:
    """Return whether a subvolume is nested below `dir_fd`, without traversing the directory."""
    prefix = _lookup_inode_path(dir_fd, os.fstat(dir_fd).st_ino)
    parent_inodes = _iterate_subvolume_parent_inodes(dir_fd)
    return any(_lookup_inode_path(dir_fd, inode).startswith(prefix) for inode in parent_inodes)


def create_snapshot(subvolume_fd: int, target: Path) -> None:
    _run_volume_ioctl(_SNAP_CREATE, target, subvolume_fd)


def delete_subvolume(path: Path) -> None:
    _run_volume_ioctl(_SNAP_DESTROY, path)


def _run_volume_ioctl(request: int, path: Path, source_fd: int = 0) -> None:
    argument = bytearray(struct.pack("q4088s", source_fd, os.fsencode(path.name)))
    with open_directory(path.parent) as parent_fd:
        fcntl.ioctl(parent_fd, request, argument)


def _lookup_inode_path(fd: int, inode: int) -> bytes:
    """Return the path of `inode` in its subvolume: b"" for the root, otherwise ending in "/"."""
    argument = bytearray(struct.pack("2Q4080x", 0, inode))
    fcntl.ioctl(fd, _INO_LOOKUP, argument)
    return bytes(argument[16:]).partition(b"\0")[0]


def _iterate_subvolume_parent_inodes(fd: int) -> Iterator[int]:
    argument = bytearray(_ARGUMENT_SIZE)
    has_more = True
    while has_more:
        try:
            fcntl.ioctl(fd, _GET_SUBVOL_ROOTREF, argument)
            has_more = False
        except OSError as error:
            # EOVERFLOW means that `argument` is full and holds the id at which the next call
            # resumes.
            if error.errno != errno.EOVERFLOW:
                raise
        entry_count = argument[-8]
        for _, parent in struct.iter_unpack("2Q", argument[8 : 8 + 16 * entry_count]):
            yield parent
