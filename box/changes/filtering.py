"""Removing the disallowed changes, and every change that depends on one."""

from collections import defaultdict
from collections.abc import Iterator

from box.changes.git.paths import find_git_directories
from box.changes.manifest import get_move_sources
from box.changes.policy import SealPolicy
from box.changes.scan import ScanResult
from box.changes.stack import Node
from box.changes.units import get_unit_keys, group_by_unit
from box.linux.fs.handles import get_handle
from box.linux.fs.tree import iterate_ancestors, split_path


def filter_changes(scan: ScanResult, start: Node, policy: SealPolicy) -> None:
    pending = list(_find_disallowed_changes(scan, start, policy))
    if not pending:
        return
    dependants = _build_dependants(scan)
    changes = [item.change for item in scan.changes.values()]
    move_sources = get_move_sources(changes)
    git_directories = find_git_directories(scan.changes, lambda path: bool(start.find_node(path)))
    unit_keys = get_unit_keys(changes, git_directories)
    unit_members = group_by_unit(unit_keys)
    while pending:
        path, reason = pending.pop()
        if item := scan.changes.pop(path, None):
            scan.skipped[path] = reason
            new = item.change.after
            if new and new.kind == "file" and new.size and path not in move_sources:
                scan.skipped_content.add(path)
            pending += [(other, reason) for other in dependants.get(path, ())]
            members = unit_members.pop(unit_keys.get(path, ""), ())
            pending += [(other, f"It goes with {path}. {reason}") for other in members]


def _find_disallowed_changes(
    scan: ScanResult, start: Node, policy: SealPolicy
) -> Iterator[tuple[str, str]]:
    protected_reasons: dict[str, str] = {}
    for path in scan.protected_paths:
        for directory in (f"{path}/", *iterate_ancestors(path)):
            protected_reasons[directory] = f"It goes with {path}. {scan.skipped[path]}"
    # A directory rename is all or nothing: blocking one endpoint blocks the other.
    blocked_reasons = {
        endpoint: protected_reasons.get(source) or protected_reasons[target]
        for source, target in scan.renamed_directories
        if source in protected_reasons or target in protected_reasons
        for endpoint in (source, target)
    }
    for path, item in scan.changes.items() if scan.protected_handles else ():
        if item.before and (
            reason := scan.protected_handles.get(get_handle(item.before.backing_path) or "")
        ):
            blocked_reasons[path] = reason
    for path, item in scan.changes.items():
        change, parent = item.change, split_path(path)[0]
        existing_parent = None if _is_added_or_deleted(scan, parent) else start.find_node(parent)
        if reason := policy.get_skip_reason(change, item.before, existing_parent):
            yield path, reason
        elif blocked_reasons and (
            directory := next(
                (p for p in (path, *iterate_ancestors(path)) if p in blocked_reasons), ""
            )
        ):
            yield path, blocked_reasons[directory]
        elif path in protected_reasons and change.after is None:
            yield path, protected_reasons[path]


def _is_added_or_deleted(scan: ScanResult, path: str) -> bool:
    return path in scan.changes and scan.changes[path].change.kind != "modified"


def _build_dependants(scan: ScanResult) -> dict[str, list[str]]:
    """Map each path to the changes that would fail, or lose a file, if it were skipped."""
    dependants = defaultdict(list)
    for path, item in scan.changes.items():
        change, parent = item.change, split_path(path)[0]
        if change.after is None:
            dependants[path].append(path.removesuffix("/") if change.is_directory else f"{path}/")
            if _is_added_or_deleted(scan, parent):
                dependants[path].append(parent)
        else:
            dependants[parent].append(path)
        if change.origin and not change.is_directory:
            dependants[path].append(change.origin)
            dependants[change.origin].append(path)
    return dependants
