"""Detecting moves by pairing each new file with its source."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace

from box.changes.manifest import Entry
from box.changes.scan import ScannedChange
from box.changes.stack import Node
from box.linux.fs.handles import get_copy_up_origin, get_handle
from box.linux.fs.tree import split_path

type KeyFunction = Callable[[Entry, Node], Hashable]


def pair_moves(changes: dict[str, ScannedChange]) -> None:
    """Set each change's `origin`, trying the keys from most to least reliable."""
    for item in changes.values():
        change = item.change
        # A file in a renamed directory is a copy if its old path has the same content again.
        if change.origin and not change.is_directory and change.origin not in changes:
            item.change = replace(change, origin=None)
    _pair_by_key(
        changes,
        lambda _, old: get_handle(old.backing_path),
        lambda _, new: get_copy_up_origin(new.backing_path),
    )
    _pair_by_key(changes, _get_mtime_and_name_key, _get_mtime_and_name_key)
    _pair_by_key(changes, _get_mtime_key, _get_mtime_key)
    # Equal content alone does not make a modified file the source or target of a move.
    added_or_deleted = {
        path: item for path, item in changes.items() if item.change.kind != "modified"
    }
    _pair_by_key(
        added_or_deleted,
        _get_content_key,
        _get_content_key,
        paired_sources={item.change.origin for item in changes.values()},
    )


def _get_mtime_and_name_key(entry: Entry, node: Node) -> Hashable:
    return entry, node.status.st_mtime_ns, split_path(node.path)[1]


def _get_mtime_key(entry: Entry, node: Node) -> Hashable:
    return entry, node.status.st_mtime_ns


def _get_content_key(entry: Entry, node: Node) -> Hashable:
    """Return None for an empty file, whose content identifies nothing."""
    return (entry.kind, entry.sha256) if entry.size else None


def _pair_by_key(
    changes: dict[str, ScannedChange],
    old_key: KeyFunction,
    new_key: KeyFunction,
    paired_sources: set[str | None] | None = None,
) -> None:
    paired_sources = paired_sources or {item.change.origin for item in changes.values()}
    files = [item for item in changes.values() if not item.change.is_directory]
    unpaired = [item for item in files if item.after and not item.change.origin]
    sources: dict[Hashable, list[str]] = defaultdict(list)
    for item in reversed(files if unpaired else []):
        if item.change.before and item.before and item.change.path not in paired_sources:
            sources[old_key(item.change.before, item.before)].append(item.change.path)
    sources.pop(None, None)
    for item in unpaired if sources else []:
        new, node = item.change.after, item.after
        candidates = sources.get(new_key(new, node)) if new and node else None
        if candidates and candidates[-1] != item.change.path:
            item.change = replace(item.change, origin=candidates.pop())
