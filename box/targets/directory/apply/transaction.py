"""Applying changes to real directories atomically, for Keep, Undo Keep and crash recovery.

Each step is one rename between a real path and a slot in a stage, which is a private staging
directory on the same mount. No step overwrites an entry, so every step can be rolled back until
the stages are removed.

    journal -> stage -> sync -> swap -> sync -> verify -> (caller commits) -> resolve
"""

import errno
import os
import secrets
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from box.changes.manifest import Change, Entry, get_move_sources
from box.linux.fs.durability import sync_entries
from box.linux.fs.handles import DirectoryId, PinnedTree
from box.linux.fs.tree import (
    DIRECTORY_FLAGS,
    FILE_FLAGS,
    Tree,
    closing_fd,
    is_missing_error,
    split_path,
    suppress_missing,
)
from box.linux.syscalls import rename_exchange, rename_noreplace
from box.targets.directory.apply.conflicts import PathConflictError, verify_entry
from box.targets.directory.apply.journal import Intent, Journal, ModeChange
from box.targets.directory.apply.planner import EntrySpec
from box.targets.directory.apply.rescue import rescue_entry
from box.targets.directory.apply.staging import Stager
from box.targets.directory.roots import RootMap


def open_real_tree(roots: Mapping[str, str]) -> PinnedTree:
    return PinnedTree(RootMap(roots).by_prefix)


def build_intent(
    tree: Tree, roots: dict[str, str], changes: Sequence[Change], modes: dict[str, ModeChange]
) -> Intent:
    """Order the steps: removals with children first, then the rest with parents first."""
    removals = [change for change in reversed(changes) if change.after is None]
    steps = removals + [change for change in changes if change.after]
    changed_directories = {step.path for step in steps if step.is_directory}
    anchors = {_find_anchor(step.path, changed_directories) for step in steps}
    pins = {
        anchor: DirectoryId.from_fd(tree.get_directory_fd(anchor)) for anchor in sorted(anchors)
    }
    token = secrets.token_hex(8)
    return Intent.model_construct(token=token, roots=roots, steps=steps, anchors=pins, modes=modes)


def _find_anchor(path: str, changed_directories: set[str]) -> str:
    """Return the nearest ancestor of `path` that no step changes. It is on the same mount."""
    while (path := split_path(path)[0]) in changed_directories:
        pass
    return path


@dataclass(frozen=True, slots=True)
class _Step:
    path: str
    old: Entry | None
    new: Entry | None
    slot: str


class Transaction:
    def __init__(self, tree: PinnedTree, journal: Journal, intent: Intent, rescued: Path) -> None:
        self.token = intent.token
        self.rescued: list[Path] = []
        self._tree = tree
        tree.pins = intent.anchors | {path: mode.directory for path, mode in intent.modes.items()}
        self._journal = journal
        self._intent = intent
        self._rescue_directory = rescued / intent.token
        self._changed_directories = {step.path for step in intent.steps if step.is_directory}
        self._moved_files = {
            path for move in get_move_sources(intent.steps).items() for path in move
        }
        self._steps = [
            _Step(step.path, step.before, step.after, f"{self._get_stage_path(step.path)}{index}")
            for index, step in enumerate(intent.steps)
        ]
        self._anchors = list(intent.anchors)
        self._stages = [f"{anchor}.box-{self.token}/" for anchor in self._anchors]

    def stage_entries(self, specs: Mapping[str, EntrySpec]) -> list[int]:
        """Create the new entries in their slots, and return each step's inode number.

        The intent must be in the journal. Call `resolve_transaction` later, also after an error.
        """
        inodes, created_stages, stager = [], set(), Stager(self._tree)
        for step in self._steps:
            with _translate_os_errors(step.path):
                if (stage := split_path(step.slot)[0]) not in created_stages:
                    parent, name = self._tree.resolve_parent(stage)
                    os.mkdir(name, 0o700, dir_fd=parent)
                    created_stages.add(stage)
                new = step.new
                inodes.append(stager.stage_entry(step.slot, new, specs[step.path]) if new else 0)
        written = [step.slot for step in self._steps if step.new and step.new.kind != "link"]
        self._sync_paths(written, [*self._stages, *self._anchors])
        return inodes

    def swap_entries(self, specs: Mapping[str, EntrySpec], staged_inodes: list[int]) -> None:
        self._journal.write_inodes(staged_inodes)
        # A directory becomes private before it receives files, and opens only once they have left.
        self._set_modes(lambda mode: mode.old & mode.new)
        for step in self._steps:
            with _translate_os_errors(step.path):
                self._swap_step(step)
        new_directories = [
            step.path for step in self._steps if step.new and step.path in self._changed_directories
        ]
        for directory in new_directories:
            self._restore_mtime(directory, specs[directory])
        self._set_modes(lambda mode: mode.new)
        self._sync_paths([], [*self._anchors, *self._stages, *new_directories, *self._intent.modes])
        if conflicts := [*self._find_concurrent_edits(), *self._find_concurrent_moves()]:
            raise PathConflictError(conflicts)

    def resolve_transaction(self, *, committed: bool) -> None:
        """Complete or roll back, and remove the stages. Idempotent after a crash or an error."""
        self._filter_existing(self._anchors)  # raises before any change if a disk is unmounted
        if not committed and (inodes := self._journal.read_inodes()) is not None:
            for step, inode in zip(reversed(self._steps), reversed(inodes), strict=True):
                with suppress_missing():
                    self._roll_back_step(step, inode)
            self._set_modes(lambda mode: mode.old)
            directories = [
                *self._anchors,
                *self._stages,
                *self._changed_directories,
                *self._intent.modes,
            ]
            self._sync_paths([], self._filter_existing(directories))
            for step in self._steps:
                self._rescue_if_unexpected(step, step.new)
            self._journal.clear_inodes()
        for step in self._steps:
            if committed and step.old:
                self._rescue_if_unexpected(step, step.old)
            if step.old or not committed:
                self._clear_slot(step)
        for stage in self._stages:
            with suppress_missing():
                parent, name = self._tree.resolve_parent(stage)
                os.rmdir(name, dir_fd=parent)
        self._sync_paths([], self._filter_existing(self._anchors))

    def _get_stage_path(self, path: str) -> str:
        return f"{_find_anchor(path, self._changed_directories)}.box-{self.token}/"

    def _swap_step(self, step: _Step) -> None:
        slot, real = self._tree.resolve_parent(step.slot), self._tree.resolve_parent(step.path)
        if step.old and step.new:
            rename_exchange(*slot, *real)
        elif step.new:
            rename_noreplace(*slot, *real)
        else:
            rename_noreplace(*real, *slot)

    def _roll_back_step(self, step: _Step, staged_inode: int) -> None:
        """Reverse `step` if the inodes show that it ran. Skip a path that the owner replaced."""
        slot_status, real_status = self._tree.lstat(step.slot), self._tree.lstat(step.path)
        slot, real = self._tree.resolve_parent(step.slot), self._tree.resolve_parent(step.path)
        is_displaced = slot_status is not None and slot_status.st_ino != staged_inode
        if real_status is None:
            if is_displaced:
                rename_noreplace(*slot, *real)
        elif real_status.st_ino == staged_inode:
            if is_displaced:
                rename_exchange(*slot, *real)
            elif slot_status is None and not self._has_entries(step.path):
                rename_noreplace(*real, *slot)

    def _set_modes(self, get_mode: Callable[[ModeChange], int]) -> None:
        """Skip a directory whose mode the owner has changed concurrently."""
        for path, mode in self._intent.modes.items():
            with _translate_os_errors(path), suppress_missing():
                fd = self._tree.get_directory_fd(path)
                if stat.S_IMODE(os.fstat(fd).st_mode) in (mode.old, mode.new, mode.old & mode.new):
                    os.fchmod(fd, get_mode(mode))

    def _restore_mtime(self, directory: str, spec: EntrySpec) -> None:
        if (mtime := spec.metadata.mtime_ns) is not None:
            with _translate_os_errors(directory):
                os.utime(self._tree.get_directory_fd(directory), ns=(mtime, mtime))

    def _find_concurrent_edits(self) -> Iterator[str]:
        """This check is final, because no other process can open an entry in a stage."""
        for step in self._steps:
            if step.old and not self._slot_matches(step, step.old):
                yield step.path

    def _find_concurrent_moves(self) -> Iterator[str]:
        with open_real_tree(self._intent.roots) as reopened_tree:
            moved = {stage for stage in self._stages if reopened_tree.lstat(stage) is None}
        return (step.path for step in self._steps if moved and split_path(step.slot)[0] in moved)

    def _slot_matches(self, step: _Step, expected: Entry) -> bool:
        is_match = verify_entry(*self._tree.resolve_parent(step.slot), expected) is not None
        return is_match and not (expected.kind == "folder" and self._has_entries(step.slot))

    def _has_entries(self, path: str) -> bool:
        parent, name = self._tree.resolve_parent(path)
        with suppress_missing(), closing_fd(os.open(name, DIRECTORY_FLAGS, dir_fd=parent)) as fd:
            return bool(os.listdir(fd))
        return False

    def _rescue_if_unexpected(self, step: _Step, expected: Entry | None) -> None:
        status = self._tree.lstat(step.slot)
        if status is None:
            return
        # A moved file's inode is still linked at its other path.
        has_other_name = status.st_nlink > 1 and step.path in self._moved_files
        if not (expected and (has_other_name or self._slot_matches(step, expected))):
            target = self._rescue_directory / split_path(step.slot)[1] / split_path(step.path)[1]
            rescue_entry(*self._tree.resolve_parent(step.slot), target)
            self.rescued.append(target)

    def _clear_slot(self, step: _Step) -> None:
        with suppress_missing():
            stage, name = self._tree.resolve_parent(step.slot)
            try:
                os.unlink(name, dir_fd=stage)
            except IsADirectoryError:
                shutil.rmtree(name, dir_fd=stage)

    def _filter_existing(self, directories: Sequence[str]) -> list[str]:
        existing = []
        for directory in directories:
            with suppress_missing():
                self._tree.get_directory_fd(directory)
                existing.append(directory)
        return existing

    def _sync_paths(self, files: Sequence[str], directories: Sequence[str]) -> None:
        def open_path(path: str) -> int:
            if not path or path.endswith("/"):
                return os.dup(self._tree.get_directory_fd(path))
            parent, name = self._tree.resolve_parent(path)
            return os.open(name, FILE_FLAGS, dir_fd=parent)

        sync_entries(files, directories, open_path)


@contextmanager
def _translate_os_errors(path: str) -> Iterator[None]:
    """Raise PathConflictError if `path` appeared or vanished. Add `path` to other errors."""
    try:
        yield
    except OSError as error:
        if is_missing_error(error) or error.errno == errno.EEXIST:
            raise PathConflictError([path]) from error
        raise OSError(error.errno, error.strerror, path) from error
