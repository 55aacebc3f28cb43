"""Deciding which of a task's modes and modification times reach the owner's directories."""

import stat
from dataclasses import replace

from box.changes.manifest import Change, Entry
from box.changes.scan import ScanResult
from box.changes.stack import Node
from box.linux.fs.handles import get_copy_up_origin, get_handle

EXECUTE_BITS = 0o111
_READ_WRITE_BITS = 0o666
# The modes that the sandbox's umask of 022 gives a new file and a new directory.
_DEFAULT_FILE_MODE, _DEFAULT_DIRECTORY_MODE = 0o644, 0o755
# A directory keeps its owner's access, which a later Keep or Undo needs, and its special bits.
_FIXED_DIRECTORY_BITS = 0o7700


def get_new_entry_mode(entry: Entry) -> int:
    """Return the mode of an entry that replaces nothing: the task's, narrowed to 0755."""
    return entry.mode & 0o755 | (0o700 if entry.kind == "folder" else 0)


def apply_mode_change(mode: int, before: Entry, after: Entry) -> int:
    """Return `mode` without the bits that the task cleared, and with the execute bits it set."""
    cleared, added = before.mode & ~after.mode, after.mode & ~before.mode
    if after.kind == "folder":
        return mode & ~(cleared & ~_FIXED_DIRECTORY_BITS)
    return mode & ~cleared | added & EXECUTE_BITS


def resolve_attributes(scan: ScanResult, start: Node, started_ns: int) -> None:
    """Set each change's `after.mode` and `mtime_ns` to what Keep applies.

    An entry of `scan.same_content` becomes a change if anything about it is left to apply.
    `started_ns` is the filesystem's time when the task's copy was taken.
    """
    for path, item in (scan.changes | scan.same_content).items():
        change, node = item.change, item.after
        if change.after is None or node is None:
            continue
        source = start.find_node(change.origin) if change.origin else item.before
        if source and stat.S_IFMT(source.status.st_mode ^ node.status.st_mode):
            source = None
        mode = _resolve_mode(change.after, node, source)
        if source and mode != change.after.mode:
            scan.skipped[path] = f"Its mode is {mode:04o} after Keep, not {change.after.mode:04o}"
        mtime_ns = _get_explicit_mtime(node, source, started_ns)
        if source and mtime_ns is not None:
            if path in scan.same_content:
                mtime_ns = mtime_ns if _has_explicit_mtime_change(node, source) else None
            elif mtime_ns == source.status.st_mtime_ns and _is_moved_unedited(change, scan):
                mtime_ns = None  # a moved file keeps the real file's time
        after = replace(change.after, mode=mode)
        if path in scan.changes or change.before != after or mtime_ns is not None:
            scan.changes[path] = replace(
                item, change=replace(change, after=after, mtime_ns=mtime_ns)
            )


def _resolve_mode(entry: Entry, node: Node, source: Node | None) -> int:
    if source is None or entry.kind == "link":
        return get_new_entry_mode(entry)
    old_mode, mode = source.status.st_mode & 0o7777, entry.mode
    if mode != old_mode and _is_recreated(node, source):
        # Its mode comes from the umask, except where it differs from the default.
        if mode == (_DEFAULT_DIRECTORY_MODE if node.is_directory else _DEFAULT_FILE_MODE):
            return old_mode
        if mode & _READ_WRITE_BITS == _DEFAULT_FILE_MODE:
            mode = mode & EXECUTE_BITS | old_mode & _READ_WRITE_BITS
    return apply_mode_change(old_mode, replace(entry, mode=old_mode), replace(entry, mode=mode))


def _is_moved_unedited(change: Change, scan: ScanResult) -> bool:
    source = scan.changes.get(change.origin or "")
    return bool(source and change.after and change.after.has_same_content(source.change.before))


def _is_recreated(node: Node, source: Node) -> bool:
    # overlayfs records no origin for a file with several links, so the time is evidence too.
    return (
        not get_copy_up_origin(node.backing_path)
        and node.status.st_mtime_ns != source.status.st_mtime_ns
    )


def _get_explicit_mtime(node: Node, source: Node | None, started_ns: int) -> int | None:
    """Return the modification time if the task set it, as opposed to the kernel on a write.

    An implicit time is not kept: `make` would take the file for older than the owner's last build.
    """
    mtime_ns = node.status.st_mtime_ns
    if started_ns <= mtime_ns <= node.status.st_ctime_ns or (source and node.is_directory):
        return None
    return mtime_ns


def _has_explicit_mtime_change(node: Node, source: Node) -> bool:
    """Return False for an identical file that was moved here, and brought its time along."""
    return (
        stat.S_ISREG(node.status.st_mode)
        and node.layers != source.layers
        and node.status.st_mtime_ns != source.status.st_mtime_ns
        and get_copy_up_origin(node.backing_path) in (None, get_handle(source.backing_path))
    )
