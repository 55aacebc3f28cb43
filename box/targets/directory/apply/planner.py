"""Planning the content, owner, mode and xattrs of each entry to stage."""

import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from box.changes.attributes import apply_mode_change, get_new_entry_mode
from box.changes.manifest import Change, Entry
from box.linux.accounts import Account
from box.linux.fs.handles import DirectoryId
from box.linux.fs.metadata import ACCESS_ACL, DEFAULT_ACL, Metadata
from box.linux.fs.tree import Tree, split_path, suppress_missing
from box.targets.directory.apply.conflicts import ApplyPlan, verify_entry
from box.targets.directory.apply.journal import ModeChange
from box.targets.directory.apply.undo_store import KeptRecord


@dataclass(frozen=True, slots=True)
class EntrySpec:
    source: str
    metadata: Metadata
    hardlink_source: str | None = None
    """A displaced file with the planned content and metadata, whose inode can be reused."""
    original_handle: str | None = None
    """The handle of the inode that the file shared with other hard links before Keep."""


def plan_keep(
    tree: Tree, plan: ApplyPlan, changes: Mapping[str, Change], layer: Path, owner: Account
) -> dict[str, EntrySpec]:
    @cache
    def read_directory_metadata(path: str) -> Metadata:
        return Metadata.from_stat(os.fstat(fd := tree.get_directory_fd(path)), fd)

    specs: dict[str, EntrySpec] = {}
    for change in plan.required_changes:
        if (new := change.after) is None:
            continue
        source, source_path = f"{layer}/{change.path}", change.origin or change.path
        old, metadata = changes.get(source_path, change).before, plan.metadata.get(source_path)
        if change.is_directory and change.origin:
            old = old if change.origin in changes and old else replace(new, mode=0o7777)
            metadata = metadata or _find_directory_metadata(tree, change.origin)
        if old and metadata and old.has_same_content(new):
            # Used if the inode cannot be reused: a copy gets no set-id bits or capabilities.
            is_file = new.kind == "file"
            copy_metadata = metadata.strip_privileges() if is_file else metadata
            copy_metadata = _apply_attribute_changes(copy_metadata, old, change)
            is_reusable = is_file and change.origin and old == new and change.mtime_ns is None
            specs[change.path] = EntrySpec(
                source, copy_metadata, hardlink_source=source_path if is_reusable else None
            )
        elif (
            old
            and metadata
            and old.kind == new.kind
            and _can_inherit_metadata(change, metadata, owner)
        ):
            inherited = replace(metadata.strip_privileges(), mtime_ns=None)
            specs[change.path] = EntrySpec(source, _apply_attribute_changes(inherited, old, change))
        else:
            parent = split_path(change.path)[0]
            parent_metadata = (
                specs[parent].metadata if parent in specs else read_directory_metadata(parent)
            )
            specs[change.path] = EntrySpec(
                source,
                replace(_build_new_metadata(new, parent_metadata, owner), mtime_ns=change.mtime_ns),
            )
    return specs


def plan_revert(
    plan: ApplyPlan, record: KeptRecord, kept: Mapping[str, Change], files: Path
) -> dict[str, EntrySpec]:
    specs = {}
    for change in plan.required_changes:
        if change.after:
            metadata = _keep_later_restrictions(record, kept[change.path], plan)
            is_unchanged = change.origin and plan.metadata.get(change.origin) == metadata
            hardlink_source = (
                change.origin if is_unchanged and change.after.kind == "file" else None
            )
            original_handle = record.hardlinks.get(change.path)
            specs[change.path] = EntrySpec(
                f"{files}/{change.path}", metadata, hardlink_source, original_handle
            )
    return specs


def plan_directory_modes(
    tree: Tree, plan: ApplyPlan, saved: Mapping[str, Metadata] | None = None
) -> dict[str, ModeChange]:
    """With `saved`, the changes are reversed, and restore the access that Keep removed."""
    modes = {}
    for change in plan.directory_modes:
        assert change.before
        assert change.after
        old = plan.metadata[change.path].mode
        if saved is None:
            new = apply_mode_change(old, change.before, change.after)
        else:
            new = old | saved[change.path].mode & change.after.mode & ~change.before.mode & 0o077
        modes[change.path] = ModeChange(
            DirectoryId.from_fd(tree.get_directory_fd(change.path)), old, new
        )
    return modes


def _apply_attribute_changes(metadata: Metadata, before: Entry, change: Change) -> Metadata:
    """Return the real file's `metadata` with the task's change of mode and modification time."""
    assert change.after
    mode = apply_mode_change(metadata.mode, before, change.after)
    mtime_ns = metadata.mtime_ns if change.mtime_ns is None else change.mtime_ns
    return replace(metadata, mode=mode, mtime_ns=mtime_ns)


def _keep_later_restrictions(record: KeptRecord, kept: Change, plan: ApplyPlan) -> Metadata:
    """Return the saved metadata, without the access that the owner has removed since Keep."""
    saved, current = record.saved[kept.path], plan.metadata.get(kept.path)
    if kept.origin or not (current and kept.before and kept.after):
        return saved
    if kept.before.kind != kept.after.kind:
        return saved
    removed = apply_mode_change(saved.mode, kept.before, kept.after) & ~current.mode & 0o077
    return replace(saved, mode=saved.mode & ~removed)


def _can_inherit_metadata(change: Change, metadata: Metadata, owner: Account) -> bool:
    """Return False if `change` moves a file that `owner.uid` does not own.

    New content must not keep another user's uid.
    """
    return change.origin is None or metadata.uid == owner.uid


def _find_directory_metadata(tree: Tree, path: str) -> Metadata | None:
    with suppress_missing():
        return verify_entry(*tree.resolve_parent(path), Entry("folder"))
    return None


def _build_new_metadata(entry: Entry, parent_metadata: Metadata, owner: Account) -> Metadata:
    acl = parent_metadata.xattrs.get(DEFAULT_ACL)
    mode = get_new_entry_mode(entry)
    # The directory's owner and group would gain access that the task gave to no one else.
    is_private = entry.kind != "link" and not mode & stat.S_IROTH
    gid = (
        owner.gid if is_private and not parent_metadata.mode & stat.S_ISGID else parent_metadata.gid
    )
    if entry.kind == "folder":
        mode |= parent_metadata.mode & stat.S_ISGID
        acls = {ACCESS_ACL: acl, DEFAULT_ACL: acl} if acl else {}
        return Metadata(owner.uid, gid, mode, xattrs=acls)
    # A file that a task wrote is never owned by root.
    uid = owner.uid if is_private else parent_metadata.uid or owner.uid
    return Metadata(uid, gid, mode, xattrs={ACCESS_ACL: acl} if acl else {})
