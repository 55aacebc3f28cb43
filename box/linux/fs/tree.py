"""Descriptor-relative access to directories that another user can modify. Follows no symlinks."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

NAME_MAX = 255
DIRECTORY_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# O_NONBLOCK, so that open() does not block if the file was replaced by a FIFO.
FILE_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
NEW_FILE_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_EXCL

_MISSING_ERRNOS = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
_MAX_CACHED_FDS = 512


def is_missing_error(error: OSError) -> bool:
    """Return whether `error` means that a path component is absent or has changed type."""
    return error.errno in _MISSING_ERRNOS


class suppress_missing:  # noqa: N801 - reads like contextlib.suppress
    """Suppress an OSError for which `is_missing_error` is true."""

    def __enter__(self) -> None:
        return None

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> bool:
        return isinstance(error, OSError) and is_missing_error(error)


def split_path(path: str) -> tuple[str, str]:
    """Split `path` into (parent, name).

    `parent` is "" or ends with "/". A trailing "/" on `path` is ignored.
    """
    parent, slash, name = path.removesuffix("/").rpartition("/")
    return parent + slash, name


def iterate_ancestors(path: str) -> Iterator[str]:
    """Yield the ancestors of `path`, nearest first: "a/b/" and "a/" for "a/b/c"."""
    while path := split_path(path)[0]:
        yield path


def open_directory_fd(path: Path) -> int:
    """Open the absolute directory `path`. Raise OSError if any component is a symlink."""
    fd = os.open("/", DIRECTORY_FLAGS)
    for name in path.parts[1:]:
        try:
            child_fd = os.open(name, DIRECTORY_FLAGS, dir_fd=fd)
        finally:
            os.close(fd)
        fd = child_fd
    return fd


@contextmanager
def closing_fd(fd: int) -> Iterator[int]:
    try:
        yield fd
    finally:
        os.close(fd)


@contextmanager
def open_directory(path: Path) -> Iterator[int]:
    with closing_fd(open_directory_fd(path)) as fd:
        yield fd


def lstat_or_none(name: str, dir_fd: int | None = None) -> os.stat_result | None:
    with suppress_missing():
        return os.lstat(name, dir_fd=dir_fd)
    return None


class Tree:
    """An LRU cache of directory descriptors, by path relative to `roots`.

    `roots` maps the prefix "" or "name/" to an absolute directory.
    """

    def __init__(self, roots: dict[str, Path]) -> None:
        self._roots = roots
        self._fd_by_path: dict[str, int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def get_directory_fd(self, path: str) -> int:
        """Return a cached descriptor, which the tree owns and closes on eviction or `close`."""
        fd = self._fd_by_path.pop(path, None)
        if fd is None:
            fd = self._open_uncached(path)
            if len(self._fd_by_path) >= _MAX_CACHED_FDS:
                os.close(self._fd_by_path.pop(next(iter(self._fd_by_path))))
        self._fd_by_path[path] = fd
        return fd

    def resolve_parent(self, path: str) -> tuple[int, str]:
        """Return (parent descriptor, name) for `path`."""
        parent_path, name = split_path(path)
        return self.get_directory_fd(parent_path), name

    def lstat(self, path: str) -> os.stat_result | None:
        with suppress_missing():
            parent_fd, name = self.resolve_parent(path)
            return os.lstat(name, dir_fd=parent_fd)
        return None

    def close(self) -> None:
        """Close the cached descriptors. The tree stays usable, and resolves each path again."""
        while self._fd_by_path:
            os.close(self._fd_by_path.popitem()[1])

    def _open_uncached(self, path: str) -> int:
        if path in self._roots:
            return open_directory_fd(self._roots[path])
        if not path:
            raise FileNotFoundError(errno.ENOENT, "The path is outside every root directory")
        parent_fd, name = self.resolve_parent(path)
        return os.open(name, DIRECTORY_FLAGS, dir_fd=parent_fd)
