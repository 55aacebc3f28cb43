"""Comparing two versions of a file, once for both the patch and the diff's `files`."""

import os
from typing import NamedTuple

from box.changes.diff.hunks import compute_hunks
from box.changes.manifest import Change
from box.store.layout import TaskPaths

MAX_FILE_BYTES = 2 << 20


def get_max_size(change: Change) -> int:
    return max(entry.size for entry in (change.before, change.after) if entry)


class Comparison(NamedTuple):
    hunks: bytes = b""
    """In the unified diff format."""
    is_binary: bool = False
    is_too_large: bool = False


class ContentComparer:
    """Caches its results, so an instance should serve one request. Every method blocks."""

    def __init__(self, paths: TaskPaths) -> None:
        self._paths = paths
        self._cache: dict[tuple[object, ...], Comparison] = {}

    def compare_versions(self, change: Change, before_path: str | None = None) -> Comparison:
        """`before_path` is where `change.before` is stored, if not at `change.path`."""
        before_path = before_path or change.path
        key = before_path, change.before, change.path, change.after
        if key not in self._cache:
            self._cache[key] = self._compute_comparison(change, before_path)
        return self._cache[key]

    def read_before(self, change: Change, before_path: str | None = None) -> bytes:
        if change.before is None:
            return b""
        path = self._paths.base / (before_path or change.path)
        return os.readlink(bytes(path)) if change.before.kind == "link" else path.read_bytes()

    def read_after(self, change: Change) -> bytes:
        if change.after is None:
            return b""
        path = self._paths.upper / change.path
        return os.readlink(bytes(path)) if change.after.kind == "link" else path.read_bytes()

    def _compute_comparison(self, change: Change, before_path: str) -> Comparison:
        if change.before and change.before.has_same_content(change.after):
            return Comparison()
        if get_max_size(change) > MAX_FILE_BYTES:
            return Comparison(is_too_large=True)
        before, after = self.read_before(change, before_path), self.read_after(change)
        if b"\0" in before or b"\0" in after:
            return Comparison(is_binary=True)
        return Comparison(compute_hunks(before, after) if before != after else b"")
