"""Checking that the owner has permission for the changes, which the service applies as root."""

import fcntl
import os
import stat
from contextlib import suppress

from box.changes.manifest import Change
from box.errors import Forbidden
from box.linux.accounts import Account, has_access
from box.linux.fs.tree import Tree, split_path
from box.targets.directory.apply.conflicts import ApplyPlan

_FS_IOC_GETFLAGS = 0x80086601
_FS_APPEND_FL = 0x20


def check_write_permissions(tree: Tree, plan: ApplyPlan, owner: Account) -> None:
    """Check each parent directory that is not itself changed, which suffices for Undo Keep."""
    changed_directories = {change.path for change in plan.required_changes if change.is_directory}
    checked = set()
    for change in plan.directory_modes:
        _require_permission(plan.metadata[change.path].uid == owner.uid, change, owner)
    for change in plan.required_changes:
        parent, is_edit = split_path(change.path)[0], change.kind == "modified"
        if parent not in changed_directories and (parent, is_edit) not in checked:
            checked.add((parent, is_edit))
            fd = tree.get_directory_fd(parent)
            # Editing a file needs no write permission on a directory that `owner` owns.
            is_allowed = (is_edit and os.fstat(fd).st_uid == owner.uid) or _is_writable(fd, owner)
            _require_permission(is_allowed and not _is_append_only(fd), change, owner)


def check_keep_permissions(tree: Tree, plan: ApplyPlan, owner: Account) -> None:
    check_write_permissions(tree, plan, owner)
    removed_directories = {
        change.path for change in plan.required_changes if change.is_directory and change.before
    }
    move_sources = {change.origin for change in plan.required_changes}
    for change in plan.required_changes:
        parent, old = split_path(change.path)[0], plan.metadata.get(change.path)
        # An entry that moves with its renamed parent needs no permission of its own.
        if old is None or (parent in move_sources and change.path in move_sources):
            continue
        fd, name = tree.resolve_parent(change.path)
        if parent in removed_directories or old.uid != owner.uid:
            parent_status = os.fstat(fd)
            owns_parent = parent_status.st_uid == owner.uid
            _require_permission(owns_parent or _is_writable(fd, owner), change, owner)
            if old.uid != owner.uid and change.after:
                _require_permission(has_access(owner, os.W_OK, name, fd), change, owner)
            elif old.uid != owner.uid:
                _require_permission(
                    owns_parent or not parent_status.st_mode & stat.S_ISVTX, change, owner
                )


def _is_writable(directory_fd: int, owner: Account) -> bool:
    return has_access(owner, os.W_OK | os.X_OK, ".", directory_fd)


def _is_append_only(directory_fd: int) -> bool:
    """A staging directory could be created in such a directory, but not removed."""
    with suppress(OSError):
        return bool(fcntl.ioctl(directory_fd, _FS_IOC_GETFLAGS, bytes(8))[0] & _FS_APPEND_FL)
    return False


def _require_permission(is_allowed: bool, change: Change, owner: Account) -> None:
    if not is_allowed:
        message = f"Nothing was changed: {owner.name} has no permission to write {change.path}."
        raise Forbidden("no_permission", message)
