"""Selecting the changes of a partial Keep: the requested paths and their dependencies."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from box.changes.manifest import Change
from box.changes.units import group_by_unit
from box.errors import Invalid
from box.linux.fs.tree import split_path


def select_changes(
    remaining: Sequence[Change],
    requested_paths: Collection[str] | None,
    unit_keys: Mapping[str, str],
) -> list[Change]:
    """A directory selects its descendants, a unit's member the unit, and None everything."""
    if requested_paths is None:
        return list(remaining)
    by_path = {change.path: change for change in remaining}
    children = _index_children(remaining)
    dependencies = _build_dependencies(by_path, children)
    pending = [path for name in requested_paths for path in _expand_path(name, by_path, children)]
    unit_members = group_by_unit(unit_keys)
    selected = set()
    while pending:
        if (path := pending.pop()) in by_path and path not in selected:
            selected.add(path)
            pending += [*dependencies[path], *unit_members.pop(unit_keys.get(path, ""), ())]
    for change in reversed(remaining):
        child_paths = children.get(change.path)
        if child_paths and change.after is None and selected.issuperset(child_paths):
            selected.add(change.path)
    return [change for change in remaining if change.path in selected]


def _index_children(changes: Sequence[Change]) -> dict[str, set[str]]:
    children: dict[str, set[str]] = defaultdict(set)
    for change in changes:
        path = change.path
        while path and path not in children[parent := split_path(path)[0]]:
            children[parent].add(path)
            path = parent
    return dict(children)


def _expand_path(name: str, by_path: dict[str, Change], children: dict[str, set[str]]) -> list[str]:
    matches, pending = [], [name, f"{name}/"]
    while pending:
        path = pending.pop()
        pending += children.get(path, ())
        if path in by_path:
            matches.append(path)
    if not (name and matches):
        raise Invalid("unknown_path", f"{name!r} matches no change that remains to be kept.")
    return matches


def _build_dependencies(
    by_path: dict[str, Change], children: dict[str, set[str]]
) -> dict[str, list[str]]:
    dependencies: dict[str, list[str]] = defaultdict(list)
    for path, change in by_path.items():
        if change.after is None:
            dependencies[path] += children.get(path, ())
            continue
        replaced_path = path.removesuffix("/") if change.is_directory else f"{path}/"
        dependencies[path] += [split_path(path)[0], replaced_path]
        if change.origin and not change.is_directory:
            dependencies[path].append(change.origin)
            dependencies[change.origin].append(path)
    return dependencies
