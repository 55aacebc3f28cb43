"""Comparing a task's final files with its starting copy, by walking its overlay layer."""

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from box.changes.git.index import is_index_path, is_refresh, read_index
from box.changes.manifest import Change, Entry
from box.changes.policy import SealPolicy
from box.changes.stack import Node, is_whiteout
from box.errors import TooLarge
from box.linux.fs.content import hash_file, hash_symlink, read_ahead, split_read_ahead_batches
from box.linux.fs.handles import get_copy_up_origin
from box.linux.fs.tree import FILE_FLAGS, closing_fd, lstat_or_none
from box.linux.syscalls import start_writeback
from box.models.paths import MAX_PATH_BYTES, MAX_PATH_DEPTH

MAX_CHANGES = 500_000
_PATH_MAX = 4096
_UNREADABLE = "The owner cannot read it"
_SPECIAL = "It is a FIFO, a socket or a device"
_WIDENS_ACCESS = "A private folder would replace a less restricted one and inherit its mode"
_REFRESHED = "Git only refreshed it, and nothing was staged"
_TOO_DEEP = f"Its path exceeds {MAX_PATH_BYTES} bytes or {MAX_PATH_DEPTH} levels"


@dataclass(slots=True)
class ScannedChange:
    change: Change
    before: Node | None
    after: Node | None


@dataclass
class ScanResult:
    changes: dict[str, ScannedChange] = field(default_factory=dict)
    same_content: dict[str, ScannedChange] = field(default_factory=dict)
    """Entries of a folder task that differ in mode or modification time only."""
    skipped: dict[str, str] = field(default_factory=dict)
    skipped_content: set[str] = field(default_factory=set)
    """The skipped paths that hold file content which the task wrote."""
    protected_paths: set[str] = field(default_factory=set)
    """Skipped paths that contain an entry of the owner's, or that could not be read."""
    protected_handles: dict[str, str] = field(default_factory=dict)
    """The skip reason of each starting entry moved into a protected path, by file handle."""
    renamed_directories: list[tuple[str, str]] = field(default_factory=list)
    directory_modes: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _MergedEntry:
    """An entry of the merged overlay at the end of the task."""

    node: Node
    is_upper: bool
    """True if the entry is in the task's upper layer."""
    lower: Node | None
    """The starting entry that it is merged with, or that it hides."""


def scan_layer(upper: Node, start: Node, policy: SealPolicy) -> ScanResult:
    scanner = _Scanner(start, policy)
    scanner.compare_directory("", start, _MergedEntry(upper, is_upper=True, lower=start))
    return scanner.scan


class _Scanner:
    def __init__(self, start: Node, policy: SealPolicy) -> None:
        self.scan = ScanResult()
        self._start = start
        self._policy = policy
        self._digests: dict[tuple[int, int], str] = {}

    def compare_directory(self, path: str, before: Node | None, after: _MergedEntry | None) -> None:
        names = set(os.listdir(after.node.backing_path)) if after and after.is_upper else set()
        lower = after.lower if after else None
        if lower is not before:
            for side in (lower, before):
                names |= side.list_names() if side else set()
        if len(self.scan.changes) + len(self.scan.skipped) + len(names) > MAX_CHANGES:
            message = f"The task changed over {MAX_CHANGES:,} paths, so its changes were discarded."
            raise TooLarge("too_many_changes", message)
        for batch in split_read_ahead_batches(sorted(names)):
            for pair in list(self._iterate_entry_pairs(path, batch, before, after)):
                self._compare_entry(*pair)

    def _iterate_entry_pairs(
        self, path: str, names: Sequence[str], before: Node | None, after: _MergedEntry | None
    ) -> Iterator[tuple[str, Node | None, _MergedEntry | None]]:
        for name in names:
            new = self._lookup_child(after, name) if after else None
            if len(os.fsencode(path + name)) > MAX_PATH_BYTES or path.count("/") >= MAX_PATH_DEPTH:
                self._protect_path(path + name, _TOO_DEEP, new)
                continue
            old = before.get_child(name) if before else None
            for node in (old, new.node if new else None):
                if node and stat.S_ISREG(node.status.st_mode):
                    read_ahead(node.backing_path)
            yield path + name, old, new

    def _lookup_child(self, directory: _MergedEntry, name: str) -> _MergedEntry | None:
        lower = directory.lower.get_child(name) if directory.lower else None
        status = lstat_or_none(directory.node.backing_path + name) if directory.is_upper else None
        if status is None:
            return _MergedEntry(lower, is_upper=False, lower=lower) if lower else None
        if is_whiteout(status):
            return None
        if not stat.S_ISDIR(status.st_mode):
            return _MergedEntry(
                Node(directory.node.layers, directory.node.path + name, status), True, lower
            )
        node = Node(directory.node.layers, f"{directory.node.path}{name}/", status)
        if _read_overlay_xattr(node, "opaque") == "y":
            lower = None
        elif redirect := _read_overlay_xattr(node, "redirect"):
            relative_to = self._start if redirect.startswith("/") else directory.lower
            lower = relative_to.find_node(redirect) if relative_to else None
        return _MergedEntry(
            node, is_upper=True, lower=lower if lower and lower.is_directory else None
        )

    def _compare_entry(self, path: str, before: Node | None, after: _MergedEntry | None) -> None:
        if (
            after
            and after.is_upper
            and after.node.is_directory
            and after.lower not in (None, before)
        ):
            assert after.lower
            self.scan.renamed_directories.append((after.lower.path, f"{path}/"))
            if self._would_widen_access(before, after.node):
                self._protect_path(path, _WIDENS_ACCESS, after)
                return
        if not all(self._policy.can_read(node) for node in (before, after and after.node) if node):
            self._protect_path(path, _UNREADABLE, after)
            return
        if before and _is_special(before):
            self._protect_path(path, _SPECIAL, after)
            return
        if after and _is_special(after.node):
            self.scan.skipped[path] = _SPECIAL
            after = None
        old_directory = before if before and before.is_directory else None
        new_directory = after if after and after.node.is_directory else None
        self._record_change(
            path, None if old_directory else before, None if new_directory else after
        )
        if old_directory or new_directory:
            self._record_change(f"{path}/", old_directory, new_directory)
            self.compare_directory(f"{path}/", old_directory, new_directory)

    def _would_widen_access(self, before: Node | None, moved: Node) -> bool:
        if before is None or not before.is_directory or self._policy.layer_uid is not None:
            return False
        return bool(before.status.st_mode & ~moved.status.st_mode & 0o055)

    def _record_change(self, path: str, before: Node | None, after: _MergedEntry | None) -> None:
        old = self._build_entry(before) if before else None
        new = self._build_entry(after.node) if after else None
        if new and new.kind == "folder":
            self.scan.directory_modes[path] = (old or new).mode
        if before and after and old and new and old.has_same_content(new):
            if self._policy.layer_uid is None:
                self.scan.same_content[path] = ScannedChange(
                    Change(path, old, new), before, after.node
                )
                return
            if old == new:
                return
            if new.kind == "folder":
                self.scan.skipped[path] = f"Its mode stays {old.mode:04o}, and not {new.mode:04o}"
                return
        if not (old or new):
            return
        if before and after and is_index_path(path) and _is_index_refresh(before, after.node):
            self.scan.skipped[path] = _REFRESHED
            return
        origin = None
        if new and after and after.lower and after.lower.path != path:
            same_kind = stat.S_IFMT(after.lower.status.st_mode ^ after.node.status.st_mode) == 0
            origin = after.lower.path if same_kind else None
        change = Change(path, old, new, origin)
        self.scan.changes[path] = ScannedChange(change, before, after.node if after else None)

    def _protect_path(self, path: str, reason: str, after: _MergedEntry | None) -> None:
        self.scan.skipped[path] = reason
        self.scan.protected_paths.add(path)
        pending = [after.node.backing_path] if after and after.is_upper else []
        while pending:
            entry = pending.pop()
            if len(os.fsencode(entry)) >= _PATH_MAX:
                self.scan.skipped_content.add(path)
            elif handle := get_copy_up_origin(entry):
                self.scan.protected_handles[handle] = f"It was moved into {path}. {reason}"
            elif (status := lstat_or_none(entry)) and _has_content(status):
                self.scan.skipped_content.add(path)
            if not os.path.islink(entry):
                with suppress(OSError):
                    pending += [os.path.join(entry, name) for name in os.listdir(entry)]

    def _build_entry(self, node: Node) -> Entry:
        status = node.status
        if node.is_directory:
            return Entry("folder", mode=stat.S_IMODE(status.st_mode))
        if stat.S_ISLNK(status.st_mode):
            return Entry("link", hash_symlink(node.backing_path), status.st_size)
        inode = (status.st_dev, status.st_ino)
        if inode not in self._digests:
            with closing_fd(os.open(node.backing_path, FILE_FLAGS)) as fd:
                # Start writeback now, so that it overlaps hashing and shortens the final sync.
                start_writeback(fd)
                self._digests[inode] = hash_file(fd)
        return Entry("file", self._digests[inode], status.st_size, stat.S_IMODE(status.st_mode))


def _has_content(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode) and status.st_size > 0


def _is_index_refresh(old: Node, new: Node) -> bool:
    return is_refresh(read_index(old.backing_path), read_index(new.backing_path))


def _is_special(node: Node) -> bool:
    return stat.S_IFMT(node.status.st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)


def _read_overlay_xattr(directory: Node, name: str) -> str | None:
    try:
        return os.fsdecode(os.getxattr(directory.backing_path, f"trusted.overlay.{name}"))
    except OSError as error:
        if error.errno == errno.ENODATA:
            return None
        raise
