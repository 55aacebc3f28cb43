"""Serializing files and directories as archive chunks, in depth-first pre-order."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from box.backup.archive import pax
from box.backup.contents import is_user_data_path
from box.backup.encryption import MESSAGE_BYTES
from box.changes.stack import is_whiteout
from box.errors import Conflict
from box.linux.fs.content import iterate_data_ranges
from box.linux.fs.metadata import Metadata
from box.linux.fs.tree import DIRECTORY_FLAGS, FILE_FLAGS, closing_fd

# The last extent covers the rest of the file, holes included, which bounds the header's size.
_MAX_EXTENTS = 100_000


def encode_directory(path: str, mode: int = 0o700) -> bytes:
    return pax.encode_header(pax.Member(path, pax.DIRECTORY, Metadata(0, 0, mode)))


def encode_bytes(path: str, data: bytes) -> bytes:
    size = len(data)
    member = pax.Member(path, pax.FILE, Metadata(0, 0, 0o600), size=size, extents=((0, size),))
    return pax.encode_header(member) + data + pax.get_padding(size)


def encode_file(path: str, fd: int, size: int | None = None) -> Iterator[bytes]:
    """Yield the entry for the file `fd`, limited to its first `size` bytes if that is given."""
    status = os.fstat(fd)
    size = status.st_size if size is None else size
    is_dense = status.st_blocks * 512 >= size
    extents = ((0, size),) if is_dense else tuple(_iter_extents(fd, size))
    member = pax.Member(path, pax.FILE, Metadata.from_stat(status, fd), size=size, extents=extents)
    yield pax.encode_header(member)
    for offset, length in extents:
        end = offset + length
        while offset < end:
            if not (chunk := os.pread(fd, min(end - offset, MESSAGE_BYTES), offset)):
                raise Conflict("backup_failed", f"{path} was truncated during the backup.")
            offset += len(chunk)
            yield chunk
    yield pax.get_padding(member.stored_size)


class Packer:
    """Never follows symlinks, and skips sockets and devices. Blocks."""

    def __init__(self) -> None:
        self._path_by_inode: dict[tuple[int, int], str] = {}

    def pack_tree(
        self, path: str, source: Path | str, parent_fd: int | None = None
    ) -> Iterator[bytes]:
        status = os.lstat(source, dir_fd=parent_fd)
        if stat.S_ISDIR(status.st_mode):
            with closing_fd(os.open(source, DIRECTORY_FLAGS, dir_fd=parent_fd)) as fd:
                yield pax.encode_header(
                    pax.Member(path, pax.DIRECTORY, Metadata.from_stat(status, fd))
                )
                for name in os.listdir(fd):
                    yield from self.pack_tree(f"{path}/{name}", name, fd)
        elif is_whiteout(status):
            yield pax.encode_header(pax.Member(path, pax.WHITEOUT, Metadata.from_stat(status)))
        elif stat.S_ISFIFO(status.st_mode):
            yield pax.encode_header(pax.Member(path, pax.FIFO, Metadata.from_stat(status)))
        elif stat.S_ISLNK(status.st_mode):
            target = os.readlink(source, dir_fd=parent_fd)
            yield pax.encode_header(
                pax.Member(path, pax.SYMLINK, Metadata.from_stat(status), target)
            )
        elif not stat.S_ISREG(status.st_mode):
            return
        elif (target := self._get_hardlink_target(path, status)) != path:
            yield pax.encode_header(
                pax.Member(path, pax.HARDLINK, Metadata.from_stat(status), target)
            )
        else:
            with closing_fd(os.open(source, FILE_FLAGS, dir_fd=parent_fd)) as fd:
                yield from encode_file(path, fd)

    def _get_hardlink_target(self, path: str, status: os.stat_result) -> str:
        inode = status.st_dev, status.st_ino
        if not is_user_data_path(path):
            return path
        if status.st_nlink == 1:  # Links that were already packed may have been deleted since.
            return self._path_by_inode.get(inode, path)
        return self._path_by_inode.setdefault(inode, path)


def _iter_extents(fd: int, size: int) -> Iterator[pax.Extent]:
    for count, (start, end) in enumerate(iterate_data_ranges(fd, size), 1):
        if count == _MAX_EXTENTS:
            yield start, size - start
            return
        yield start, end - start
