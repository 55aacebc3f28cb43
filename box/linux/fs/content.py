"""Copies and hashes file contents in constant memory, and detects open writers."""

import errno
import fcntl
import hashlib
import os
import signal
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import batched

from box.linux.fs.tree import FILE_FLAGS, Tree, closing_fd, suppress_missing

_READ_AHEAD_BATCH_SIZE = 64
_FICLONE = 0x40049409
_PAGE_BYTES = 4096
_MAX_SMALL_FILE_BYTES = 64 << 20
_CHUNK_BYTES = 1 << 20
_MAX_SENDFILE_BYTES = 1 << 30


def hash_file(fd: int) -> str:
    hasher = hashlib.sha256()
    # pread allocates the full requested size, which costs more than hashing a small file.
    offset, chunk_size = 0, min(max(os.fstat(fd).st_size, _PAGE_BYTES), _CHUNK_BYTES)
    while chunk := os.pread(fd, chunk_size, offset):
        hasher.update(chunk)
        offset += len(chunk)
    return hasher.hexdigest()


def read_small_file(tree: Tree, path: str) -> bytes:
    """Return at most the first 64 MiB of `path`, or nothing if it is not a regular file."""
    with suppress_missing():
        parent_fd, name = tree.resolve_parent(path)
        if stat.S_ISREG((status := os.lstat(name, dir_fd=parent_fd)).st_mode):
            with closing_fd(os.open(name, FILE_FLAGS, dir_fd=parent_fd)) as fd:
                return os.pread(fd, min(status.st_size, _MAX_SMALL_FILE_BYTES), 0)
    return b""


def split_read_ahead_batches[T](items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Split `items` into batches of the size that `read_ahead` should prefetch."""
    return batched(items, _READ_AHEAD_BATCH_SIZE, strict=False)


def read_ahead(name: str, dir_fd: int | None = None) -> None:
    """Start an asynchronous read of a regular file, so that a batch's disk reads overlap."""
    with suppress(OSError), closing_fd(os.open(name, FILE_FLAGS, dir_fd=dir_fd)) as fd:
        os.posix_fadvise(fd, 0, _CHUNK_BYTES, os.POSIX_FADV_WILLNEED)


def hash_symlink(name: str, dir_fd: int | None = None) -> str:
    return hashlib.sha256(os.readlink(os.fsencode(name), dir_fd=dir_fd)).hexdigest()


def try_reflink(source_fd: int, target_fd: int) -> bool:
    """Clone the extents of `source_fd`. Return False if the filesystem does not support it."""
    try:
        fcntl.ioctl(target_fd, _FICLONE, source_fd)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO):
            raise
        return False
    return True


def copy_bytes(source_fd: int, target_fd: int, status: os.stat_result) -> None:
    """Copy with sendfile(2) into the empty file `target_fd`, preserving holes."""
    size = status.st_size
    if status.st_blocks * 512 >= size:
        _copy_range(source_fd, target_fd, 0, size)
        return
    os.ftruncate(target_fd, size)
    for start, end in iterate_data_ranges(source_fd, size):
        os.lseek(target_fd, start, os.SEEK_SET)
        _copy_range(source_fd, target_fd, start, end)


def iterate_data_ranges(fd: int, size: int) -> Iterator[tuple[int, int]]:
    """Yield (start, end) of each data extent in the first `size` bytes of `fd`."""
    end = 0
    while end < size:
        try:
            start = os.lseek(fd, end, os.SEEK_DATA)
        except OSError as error:
            if error.errno == errno.ENXIO:
                return
            raise
        if start >= size:
            return
        end = min(os.lseek(fd, start, os.SEEK_HOLE), size)
        yield start, end


def copy_content(source_fd: int, target_fd: int) -> None:
    status = os.fstat(source_fd)
    if status.st_size and not try_reflink(source_fd, target_fd):
        copy_bytes(source_fd, target_fd, status)


def _copy_range(source_fd: int, target_fd: int, start: int, end: int) -> None:
    while start < end:
        sent_bytes = os.sendfile(target_fd, source_fd, start, min(end - start, _MAX_SENDFILE_BYTES))
        if not sent_bytes:
            return
        start += sent_bytes


def has_writer(fd: int) -> bool:
    """Return whether any process has the file open for writing, which makes a read lease fail."""
    # A lease break before F_UNLCK sends a signal. SIGURG is ignored by default.
    fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGURG)
    try:
        fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return error.errno == errno.EAGAIN
    fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    return False
