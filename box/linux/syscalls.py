"""The system calls that Python does not wrap, or wraps only in some builds.

conda-forge's build targets glibc 2.17, so its `os` has no `memfd_create` or `pidfd_open`.
"""

import ctypes
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

AT_FDCWD = -100
CLONE_FS = 0x200
CLONE_NEWNS = 0x20000
CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
_MFD_CLOEXEC = 1
_RENAME_NOREPLACE = 1
_RENAME_EXCHANGE = 2
_SYNC_FILE_RANGE_WRITE = 2
# The same on every architecture. glibc has had a wrapper only since 2.36.
_SYS_PIDFD_OPEN = 434
_SYS_PIDFD_GETFD = 438

libc = ctypes.CDLL(None, use_errno=True)


def check_errno(result: int, filename: object = None) -> int:
    """Return `result`, or raise OSError from errno, with `filename`, if it is negative."""
    if result < 0:
        error_number = ctypes.get_errno()
        raise OSError(error_number, os.strerror(error_number), filename)
    return result


def rename_noreplace(source_dir_fd: int, source: str, target_dir_fd: int, target: str) -> None:
    """Rename `source` to `target`. Raise FileExistsError if `target` exists."""
    _renameat2(source_dir_fd, source, target_dir_fd, target, _RENAME_NOREPLACE)


def rename_exchange(source_dir_fd: int, source: str, target_dir_fd: int, target: str) -> None:
    """Atomically swap `source` and `target`."""
    _renameat2(source_dir_fd, source, target_dir_fd, target, _RENAME_EXCHANGE)


def _renameat2(
    source_dir_fd: int, source: str, target_dir_fd: int, target: str, flags: int
) -> None:
    result = libc.renameat2(
        source_dir_fd, os.fsencode(source), target_dir_fd, os.fsencode(target), flags
    )
    check_errno(result, target)


def syncfs(fd: int) -> None:
    check_errno(libc.syncfs(fd))


def start_writeback(fd: int) -> None:
    """Start writeback of the file's data, so that later fsyncs share one journal commit."""
    offset = length = ctypes.c_int64(0)  # a length of 0 extends to the end of the file
    libc.sync_file_range(fd, offset, length, _SYNC_FILE_RANGE_WRITE)


def unshare(flags: int) -> None:
    check_errno(libc.unshare(flags))


def setns(fd: int, namespace_type: int) -> None:
    check_errno(libc.setns(fd, namespace_type))


def create_memfd(name: str) -> int:
    """Return a close-on-exec descriptor of a new anonymous file in memory."""
    return check_errno(libc.memfd_create(os.fsencode(name), _MFD_CLOEXEC), name)


def open_pidfd(pid: int) -> int:
    """Return a descriptor that is readable once `pid` exits, or raise `ProcessLookupError`."""
    return check_errno(libc.syscall(*map(ctypes.c_long, (_SYS_PIDFD_OPEN, pid, 0))))


def duplicate_remote_fd(pidfd: int, fd: int) -> int:
    """Return a close-on-exec duplicate of descriptor `fd` of the process `pidfd`."""
    return check_errno(libc.syscall(*map(ctypes.c_long, (_SYS_PIDFD_GETFD, pidfd, fd, 0))))


@contextmanager
def open_memory_file(data: bytes) -> Iterator[int]:
    """Yield the descriptor of a memfd that contains `data`, positioned at offset 0."""
    with open(create_memfd("box"), "wb") as file:
        file.write(data)
        file.seek(0)
        yield file.fileno()


def run_in_temporary_thread[T](function: Callable[[], T]) -> T:
    """Run `function` in a temporary thread, so that it may change per-thread kernel state."""
    future: Future[T] = Future()

    def run_function() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run_function).start()
    return future.result()
