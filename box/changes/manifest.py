"""The sealed change list. The diff, Keep, the view and the Undo preview all read it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from box.linux.fs.handles import DirectoryId
from box.linux.fs.tree import split_path
from box.models.base import Model
from box.models.changes import ChangeKind, ChangeWarning, Move, PathChange, Skipped
from box.store.files import read_model
from box.store.layout import TaskPaths

MANIFEST_VERSION = 2

EntryKind = Literal["file", "link", "folder"]


@dataclass(frozen=True, slots=True)
class Entry:
    kind: EntryKind
    sha256: str = ""
    size: int = 0
    mode: int = 0

    def has_same_content(self, other: Entry | None) -> bool:
        return other is not None and (self.kind, self.sha256) == (other.kind, other.sha256)


@dataclass(frozen=True, slots=True)
class Change:
    """A directory's `path` ends with "/", so a file that becomes a directory is two changes."""

    path: str
    before: Entry | None
    after: Entry | None
    origin: str | None = None
    """The path that `after` was moved from, whose owner, mode and xattrs it inherits."""
    mtime_ns: int | None = None
    """The modification time, if the task set it explicitly."""

    @property
    def is_directory(self) -> bool:
        return self.path.endswith("/")

    @property
    def is_directory_mode_change(self) -> bool:
        return self.is_directory and self.kind == "modified"

    @property
    def kind(self) -> ChangeKind:
        return "modified" if self.before and self.after else "added" if self.after else "deleted"


@dataclass(frozen=True, slots=True)
class RepositoryState:
    """Fingerprint of the files in a git directory that the task did not change."""

    sha256: str = ""
    """Empty if there are no such files."""
    object_checksums: tuple[int, ...] = ()
    """The CRC-32 of each loose object's and pack's name."""


class Manifest(Model):
    version: int = 1
    changes: list[Change] = []
    """Sorted by path, so a directory precedes its entries."""
    skipped: list[Skipped] = []
    skipped_content: list[str] = []
    """The skipped paths that hold file content which the task wrote."""
    warnings: list[ChangeWarning] = []
    root_ids: dict[str, DirectoryId] = {}
    """The identity of each of the task's directories at its start, by path prefix."""
    repositories: dict[str, RepositoryState] = {}
    """The starting state of each git directory that contains a change."""
    database_files: dict[str, Entry] = {}
    """The starting state of the unchanged files of each database that has a change."""


def read_manifest(paths: TaskPaths) -> Manifest:
    """Return an empty manifest if there is no file, as for a task that changed nothing."""
    manifest = read_model(paths.manifest, Manifest) or Manifest(version=MANIFEST_VERSION)
    return _upgrade_modes(manifest) if manifest.version == 1 else manifest


def _upgrade_modes(manifest: Manifest) -> Manifest:
    """Version 1 stored a mode that Keep does not apply, and listed its path as skipped too."""
    skipped = {entry.path for entry in manifest.skipped}
    before = {change.path: change.before for change in manifest.changes}

    def upgrade_change(change: Change) -> Change:
        source = before.get(change.origin or change.path)
        if change.path in skipped and change.after and source:
            return replace(change, after=replace(change.after, mode=source.mode))
        return change

    return manifest.model_copy(update={"changes": list(map(upgrade_change, manifest.changes))})


def get_leaf_changes(changes: Collection[Change]) -> list[Change]:
    """Return `changes` without the added or deleted directories that have changed entries."""
    parents = {split_path(change.path)[0] for change in changes}
    return [change for change in changes if change.path not in parents or change.kind == "modified"]


def summarize_changes(changes: Collection[Change]) -> list[PathChange]:
    return [
        PathChange(path=change.path, change=change.kind) for change in get_leaf_changes(changes)
    ]


def list_moves(changes: Collection[Change]) -> list[Move]:
    return [Move(source=source, to=target) for target, source in get_move_sources(changes).items()]


def get_move_sources(changes: Collection[Change]) -> dict[str, str]:
    """Map the new path of each file that was moved, but not edited, to its old path."""
    before = {change.path: change.before for change in changes}
    return {
        change.path: change.origin
        for change in changes
        if change.origin and change.after and not (change.is_directory or change.before)
        if change.after.has_same_content(before.get(change.origin))
    }


def filter_by_path(changes: Iterable[Change], path: str) -> list[Change]:
    prefix = f"{path}/" if path else ""
    return [change for change in changes if change.path == path or change.path.startswith(prefix)]
