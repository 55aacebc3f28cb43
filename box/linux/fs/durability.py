"""Flushes files and directories to disk, and replaces files atomically."""

import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from box.linux.fs.tree import FILE_FLAGS, closing_fd
from box.linux.syscalls import start_writeback, syncfs

# Above this count, one syncfs is faster than fsyncs, although it also flushes unrelated writes.
_MAX_FSYNC_COUNT = 64


def sync_entries[T](
    files: Collection[T], directories: Collection[T], open_entry: Callable[[T], int]
) -> None:
    """Flush `files` and `directories`. Each file must share a filesystem with a directory."""
    if len(files) + len(directories) > _MAX_FSYNC_COUNT:
        _sync_filesystems(directories, open_entry)
        return
    for file in files:
        with closing_fd(open_entry(file)) as fd:
            start_writeback(fd)
    for entry in (*files, *directories):
        with closing_fd(open_entry(entry)) as fd:
            os.fsync(fd)


def sync_paths(files: Collection[str], directories: Collection[str]) -> None:
    sync_entries(files, directories, lambda path: os.open(path, FILE_FLAGS))


def sync_directory(directory: Path) -> None:
    with closing_fd(os.open(directory, os.O_RDONLY | os.O_DIRECTORY)) as fd:
        os.fsync(fd)


def write_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Replace `path` with `data` durably. The caller must serialize writers of one `path`.

    The temporary file's name is fixed, so that crashes leave at most one behind.
    """
    temporary_path = path.with_name(f".{path.name}.new")
    try:
        temporary_path.unlink(missing_ok=True)
        with open(
            temporary_path, "xb", opener=lambda name, flags: os.open(name, flags, mode)
        ) as file:
            os.fchmod(file.fileno(), mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError:
        temporary_path.unlink(missing_ok=True)
        raise
    sync_directory(path.parent)


def _sync_filesystems[T](directories: Iterable[T], open_entry: Callable[[T], int]) -> None:
    synced_devices = set()
    for directory in directories:
        with closing_fd(open_entry(directory)) as fd:
            if (device := os.fstat(fd).st_dev) not in synced_devices:
                syncfs(fd)
                synced_devices.add(device)
