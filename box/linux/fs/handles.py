"""Identifies files by their handles (name_to_handle_at(2)), which are stable across renames."""

import ctypes
import errno
import os
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from box.linux.fs.tree import Tree, closing_fd, open_directory_fd, suppress_missing
from box.linux.syscalls import AT_FDCWD, check_errno, libc

_MAX_HANDLE_BYTES = 128
_AT_EMPTY_PATH = 0x1000
_DIRECTORY_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_CLOEXEC
# Field offsets in overlayfs's `struct ovl_fb`.
_ORIGIN_TYPE_OFFSET, _ORIGIN_HANDLE_OFFSET = 4, 21


def get_handle(path: str, dir_fd: int = AT_FDCWD) -> str | None:
    """Return the handle of `path`, or None if it has none. An empty `path` refers to `dir_fd`."""
    buffer = ctypes.create_string_buffer(struct.pack("I", _MAX_HANDLE_BYTES), 8 + _MAX_HANDLE_BYTES)
    mount_id = ctypes.byref(ctypes.c_int())
    if libc.name_to_handle_at(dir_fd, os.fsencode(path), buffer, mount_id, _AT_EMPTY_PATH):
        return None
    size, handle_type = struct.unpack_from("Ii", buffer)
    return f"{handle_type}:{buffer.raw[8 : 8 + size].hex()}"


def open_handle(handle: str, mount_fd: int, flags: int) -> int:
    """Open the file that `handle` identifies on the filesystem of `mount_fd`."""
    handle_type, _, data = handle.partition(":")
    raw = struct.pack("Ii", len(data) // 2, int(handle_type)) + bytes.fromhex(data)
    return check_errno(libc.open_by_handle_at(mount_fd, raw, flags))


def link_descriptor(fd: int, name: str, dir_fd: int) -> None:
    """Create a hard link `name` in `dir_fd` to the open file `fd`."""
    check_errno(libc.linkat(fd, b"", dir_fd, os.fsencode(name), _AT_EMPTY_PATH), name)


def get_copy_up_origin(path: str) -> str | None:
    """Return the handle of the lower entry from which overlayfs copied up `path`, if any."""
    with suppress(OSError, IndexError):
        origin = os.getxattr(path, "trusted.overlay.origin", follow_symlinks=False)
        return f"{origin[_ORIGIN_TYPE_OFFSET]}:{origin[_ORIGIN_HANDLE_OFFSET:].hex()}"
    return None


@dataclass(frozen=True, slots=True)
class DirectoryId:
    """Identifies a directory across renames and reboots."""

    filesystem: int
    inode: int
    handle: str | None

    @classmethod
    def from_fd(cls, fd: int) -> DirectoryId:
        return cls(os.fstatvfs(fd).f_fsid, os.fstat(fd).st_ino, get_handle("", fd))

    def open(self, last_path: Path) -> int:
        """Open the directory, which was last at `last_path` and may have been moved.

        Raise FileNotFoundError only if it is known to be deleted, and ENOMEDIUM if it is
        unreachable.
        """
        with closing_fd(_open_nearest_ancestor(last_path)) as nearest_fd:
            nearest_id = DirectoryId.from_fd(nearest_fd)
            if nearest_id == self:
                return os.dup(nearest_fd)
            if self.handle:
                try:
                    moved_fd = open_handle(self.handle, nearest_fd, _DIRECTORY_FLAGS)
                    with closing_fd(moved_fd):
                        if DirectoryId.from_fd(moved_fd) == self:
                            return os.dup(moved_fd)
                except OSError as error:
                    if error.errno == errno.ESTALE and nearest_id.filesystem == self.filesystem:
                        raise FileNotFoundError(errno.ENOENT, "Deleted", last_path) from error
        raise OSError(errno.ENOMEDIUM, "Its filesystem is not mounted", str(last_path))


class PinnedTree(Tree):
    """A tree in which each path in `pins` resolves to the same directory after it is moved."""

    def __init__(self, roots: dict[str, Path]) -> None:
        super().__init__(roots)
        self.pins: dict[str, DirectoryId] = {}

    def _open_uncached(self, path: str) -> int:
        if path not in self.pins:
            return super()._open_uncached(path)
        prefix = next(prefix for prefix in self._roots if path.startswith(prefix))
        return self.pins[path].open(self._roots[prefix] / path.removeprefix(prefix))


def _open_nearest_ancestor(path: Path) -> int:
    with suppress_missing():
        return open_directory_fd(path)
    return _open_nearest_ancestor(path.parent)
