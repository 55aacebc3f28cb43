"""Overlay mounts, id-mapped bind mounts and the mount table."""

import errno
import os
import re
import struct
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from box.linux.syscalls import (
    AT_FDCWD,
    CLONE_FS,
    check_errno,
    libc,
    run_in_temporary_thread,
    unshare,
)

MAX_LOWER_LAYERS = 500

_SYS_OPEN_TREE, _SYS_MOVE_MOUNT, _SYS_MOUNT_SETATTR = 428, 429, 442
_MS_RDONLY, _MS_NOSUID, _MS_NODEV, _MS_PRIVATE = 1, 2, 4, 1 << 18
_MNT_DETACH, _UMOUNT_NOFOLLOW = 2, 8
_OPEN_TREE_CLONE = 1
_AT_EMPTY_PATH = 0x1000
_MOUNT_ATTR_IDMAP = 0x100000
_MOVE_MOUNT_F_EMPTY_PATH, _MOVE_MOUNT_BENEATH = 0x4, 0x200


@dataclass(frozen=True)
class Mount:
    mount_point: Path
    root: str
    filesystem_type: str
    options: frozenset[str]


def read_mount_table() -> list[Mount]:
    mounts = []
    for fields in _read_mountinfo():
        root, mount_point = map(_unescape_field, fields[3:5])
        filesystem_type = os.fsdecode(fields[-3])
        options = frozenset(os.fsdecode(fields[-1]).split(","))
        mounts.append(Mount(Path(mount_point), root, filesystem_type, options))
    return mounts


def list_mounts_below(directory: Path) -> list[Path]:
    # Compare strings: this runs for every folder task, and building a `Path` per mount is slow.
    prefix = os.path.join(directory, "")
    points = (_unescape_field(fields[4]) for fields in _read_mountinfo())
    return [Path(point) for point in points if point.startswith(prefix) and point != prefix]


def _read_mountinfo() -> list[list[bytes]]:
    lines = Path("/proc/self/mountinfo").read_bytes().removesuffix(b"\n").split(b"\n")
    return [line.split(b" ") for line in lines]


def _unescape_field(field: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), field))


def mount_overlay(
    target: Path, lowers: Sequence[str | Path], writable: tuple[Path, Path] | None = None
) -> None:
    """Mount `lowers`, topmost first. `writable` is (upper, work), or None for read-only."""
    with ExitStack() as open_fds:

        def open_as_fd_name(directory: str | Path) -> str:
            # Mount options are limited to one page and cannot escape every path, so each directory
            # is named relative to /proc/self/fd.
            fd = os.open(directory, os.O_PATH | os.O_DIRECTORY)
            open_fds.callback(os.close, fd)
            return str(fd)

        options = f"lowerdir={':'.join(map(open_as_fd_name, lowers))},index=off,metacopy=off"
        flags = _MS_NOSUID | _MS_NODEV
        if writable:
            upper, work = map(open_as_fd_name, writable)
            # Without `volatile`, unmounting would sync the whole filesystem.
            options += f",upperdir={upper},workdir={work},redirect_dir=on,volatile"
        else:
            flags |= _MS_RDONLY

        def mount_from_fd_directory() -> None:
            unshare(CLONE_FS)
            os.chdir("/proc/self/fd")
            check_errno(
                libc.mount(b"box", bytes(target), b"overlay", flags, options.encode()), target
            )

        run_in_temporary_thread(mount_from_fd_directory)


def bind_idmapped(source: Path, target: Path, namespace_fd: int) -> None:
    """Bind-mount `source` at `target`, with the id maps of the user namespace `namespace_fd`."""
    mount_fd = _clone_mount(source)
    try:
        # MS_PRIVATE: as a peer of `source`, it would receive later mounts there, and unmounting it
        # would propagate to them.
        attributes = struct.pack("4Q", _MOUNT_ATTR_IDMAP, 0, _MS_PRIVATE, namespace_fd)
        arguments = (mount_fd, b"", _AT_EMPTY_PATH, attributes, len(attributes))
        check_errno(libc.syscall(_SYS_MOUNT_SETATTR, *arguments), source)
        _attach_mount(mount_fd, target)
    finally:
        os.close(mount_fd)


def replace_mount(source: Path, target: Path) -> None:
    """Atomically replace the mount at `target` with a clone of the mount at `source`."""
    mount_fd = _clone_mount(source)
    try:
        if os.path.ismount(target):
            _attach_mount(mount_fd, target, _MOVE_MOUNT_BENEATH)
            unmount(target)
        else:
            _attach_mount(mount_fd, target)
    finally:
        os.close(mount_fd)


def unmount(target: Path) -> None:
    """Detach the top mount at `target`, if there is one."""
    try:
        check_errno(libc.umount2(bytes(target), _MNT_DETACH | _UMOUNT_NOFOLLOW), target)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOENT):
            raise


def _clone_mount(source: Path) -> int:
    flags = _OPEN_TREE_CLONE | os.O_CLOEXEC
    return check_errno(libc.syscall(_SYS_OPEN_TREE, AT_FDCWD, bytes(source), flags), source)


def _attach_mount(mount_fd: int, target: Path, flags: int = 0) -> None:
    flags |= _MOVE_MOUNT_F_EMPTY_PATH
    check_errno(
        libc.syscall(_SYS_MOVE_MOUNT, mount_fd, b"", AT_FDCWD, bytes(target), flags), target
    )
