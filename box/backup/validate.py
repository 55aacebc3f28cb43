"""Validating restored state, so that a forged backup grants no more than an owner's rights."""

import errno
import re
import stat
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from box.backup.archive import pax
from box.backup.contents import FORMER_OWNER_NAME, is_user_data_path
from box.backup.ownership import FormerOwner
from box.changes.manifest import Change, Entry, read_manifest
from box.errors import Invalid
from box.linux.fs.metadata import Metadata
from box.linux.fs.tree import Tree, split_path
from box.models.records import TaskRecord
from box.store.files import read_model, write_model
from box.store.layout import Home
from box.targets.directory.apply.undo_store import KeptRecord

_WORKSPACE_BASE_PATTERN = re.compile(r"home/workspaces/[^/]+")
_TASK_ENTRY_PATTERN = re.compile(r"home/tasks/[^/]+/.", re.DOTALL)


def build_bad_backup_error(reason: object) -> Invalid:
    return Invalid("bad_backup", f"The backup cannot be restored: {str(reason).removesuffix('.')}.")


def is_safe_relative_path(path: str) -> bool:
    """Return True if `path` has no NUL, and no component that is empty, `.` or `..`."""
    return "\0" not in path and {"", ".", ".."}.isdisjoint(path.split("/"))


def sanitize_metadata(member: pax.Member) -> Metadata:
    """Restrict the owner, mode and xattrs, except of user data, which only root can reach."""
    old = member.metadata
    if is_user_data_path(member.path) or _WORKSPACE_BASE_PATTERN.fullmatch(member.path):
        return old
    mode_mask = 0o755 if member.kind == pax.DIRECTORY else 0o644
    mode = old.mode & mode_mask & (0o700 if _TASK_ENTRY_PATTERN.match(member.path) else 0o777)
    xattrs = {name: value for name, value in old.xattrs.items() if name.startswith("trusted.")}
    return Metadata(0, 0, mode, old.mtime_ns, xattrs)


def validate_restored_state(home: Home, tasks: Iterable[TaskRecord]) -> None:
    """Raise `bad_backup` if a name or path in the state escapes `home`. Blocks."""
    read_model(home.path / FORMER_OWNER_NAME, FormerOwner)
    for task in tasks:
        for name in (task.id, task.workspace, *(task.roots or ())):
            if "/" in name or not is_safe_relative_path(name):
                raise build_bad_backup_error(f"its log contains the invalid name {name!r}")
        with Tree({"": home.path}) as tree:
            manifest = read_manifest(home.get_task_paths(task.id))
            for change in manifest.changes:
                _validate_change(tree, task.id, change)
        if manifest.root_ids:
            # They identify directories of the machine that made the backup.
            write_model(
                home.get_task_paths(task.id).manifest, manifest.model_copy(update={"root_ids": {}})
            )
        _drop_privileges(home.timemachine / task.id / "kept.json")


def _validate_change(tree: Tree, task_id: str, change: Change) -> None:
    if not all(
        is_safe_relative_path(p.removesuffix("/"))
        for p in (change.path, change.origin or change.path)
    ):
        raise build_bad_backup_error(
            f"task {task_id} changes {change.path!r}, which escapes its root"
        )
    kinds = (entry.kind for entry in (change.before, change.after) if entry)
    if any((kind == "folder") != change.is_directory for kind in kinds):
        # Only a directory keeps its set-id bits, and the path's trailing "/" identifies one.
        raise build_bad_backup_error(
            f"the kind of {change.path!r} in task {task_id} contradicts its path"
        )
    entry_by_directory = {
        f"tasks/{task_id}/upper": change.after,
        f"tasks/{task_id}/base": change.before,
        f"timemachine/{task_id}/files": change.before,
    }
    for directory, entry in entry_by_directory.items():
        if entry and _traverses_symlink(tree, f"{directory}/{change.path}", entry):
            raise build_bad_backup_error(f"{change.path!r} of task {task_id} traverses a symlink")


def _traverses_symlink(tree: Tree, path: str, entry: Entry) -> bool:
    try:
        tree.get_directory_fd(split_path(path)[0])
    except OSError as error:
        return error.errno != errno.ENOENT
    status = tree.lstat(path)
    return bool(status and stat.S_ISLNK(status.st_mode) and entry.kind != "link")


def _drop_privileges(file: Path) -> None:
    """Strip privileges from the record `file`, so that Undo Keep creates no setuid program."""
    if record := read_model(file, KeptRecord):
        saved = {
            path: replace(old.strip_privileges(), mode=old.mode)
            if path.endswith("/")
            else old.strip_privileges()
            for path, old in record.saved.items()
        }
        # A file handle could name any file of this machine.
        if saved != record.saved or record.hardlinks:
            write_model(file, record.model_copy(update={"saved": saved, "hardlinks": {}}))
