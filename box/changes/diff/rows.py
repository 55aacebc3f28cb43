"""Grouping a change list into the rows that the owner reviews and chooses from."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from box.changes.git.paths import find_git_directories
from box.changes.manifest import MANIFEST_VERSION, Change, Entry, Manifest, get_leaf_changes
from box.changes.units import get_unit_keys
from box.linux.fs.tree import iterate_ancestors
from box.models.files import FileStatus, ModeChange

# A new entry's mode is shown if these bits differ from the default. Write bits are left out,
# because git creates every object read-only.
_NOTABLE_MODE_BITS = 0o555
_DEFAULT_MODES = {"file": 0o644, "folder": 0o755}


@dataclass(slots=True)
class Row:
    change: Change
    source: Change | None
    """The change at the path that `change.after` was moved from."""
    unit: str | None = None

    @property
    def old_path(self) -> str | None:
        return self.source.path if self.source and not self.change.is_directory else None

    @property
    def paths(self) -> list[str]:
        return [self.change.path, self.old_path] if self.old_path else [self.change.path]

    @property
    def status(self) -> FileStatus:
        return "renamed" if self.old_path else self.change.kind

    @property
    def baseline(self) -> Change:
        """The change whose `before` is this row's old version."""
        return (
            self.source if self.source and self.old_path and not self.change.before else self.change
        )


def build_rows(manifest: Manifest, warned_paths: Collection[str]) -> list[Row]:
    """One row for each changed file, empty directory and directory mode, in review order."""
    changes = manifest.changes
    by_path = {change.path: change for change in changes}
    leaves = {change.path for change in get_leaf_changes(changes)}
    rows = [Row(change, by_path.get(change.origin or "")) for change in changes]
    old_paths = {row.old_path for row in rows}
    rows = [
        row
        for row in rows
        if row.change.after or row.change.path not in old_paths
        if row.change.path in leaves or get_mode_change(row)
    ]
    git_directories: Collection[str] = manifest.repositories
    if manifest.version < MANIFEST_VERSION:
        git_directories = find_git_directories(by_path, lambda _: False)
    unit_keys = get_unit_keys(changes, git_directories, warned_paths)
    _assign_units(rows, chain(_find_dependencies(rows, by_path), unit_keys.items()))
    return sorted(rows, key=lambda row: _get_rank(row, warned_paths))


def get_mode_change(row: Row) -> ModeChange | None:
    after = row.change.after
    if after is None or after.kind == "link":
        return None
    # A file that is moved onto another is compared with both.
    candidates = (row.change.before, row.source.before if row.source else None)
    previous: list[Entry] = [entry for entry in candidates if entry and entry.kind == after.kind]
    for entry in previous:
        if entry.mode != after.mode:
            return ModeChange(before=f"{entry.mode:04o}", after=f"{after.mode:04o}")
    if not previous and (after.mode ^ _DEFAULT_MODES[after.kind]) & _NOTABLE_MODE_BITS:
        return ModeChange(after=f"{after.mode:04o}")
    return None


def _get_rank(row: Row, warned_paths: Collection[str]) -> int:
    """Warnings come first, then lost content, and git's own files last."""
    if row.change.path in warned_paths:
        return 0
    if "/.git/" in f"/{row.change.path}":
        return 3
    return 1 if row.status == "deleted" or (row.old_path and row.change.before) else 2


def _assign_units(rows: list[Row], linked_paths: Iterable[tuple[str, str]]) -> None:
    """Give one `unit` to rows that `linked_paths` connects, directly or through other paths."""
    parents: dict[str, str] = {}

    def find_root(path: str) -> str:
        while (parent := parents.get(path, path)) != path:
            parents[path] = parents.get(parent, parent)
            path = parent
        return path

    for pair in linked_paths:
        root, other = sorted(map(find_root, pair))
        parents[other] = root
    roots = [find_root(row.change.path) for row in rows]
    row_counts = Counter(roots)
    for row, root in zip(rows, roots, strict=True):
        row.unit = root if row_counts[root] > 1 else None


def _find_dependencies(rows: list[Row], by_path: dict[str, Change]) -> Iterator[tuple[str, str]]:
    directory_rows = {row.change.path for row in rows if row.change.is_directory}
    for row in rows:
        path = row.change.path
        if row.old_path:
            yield path, row.old_path
        for own_path in row.paths:
            # Choosing a path chooses all below it, also where a file and a directory swap.
            for directory in (own_path, *iterate_ancestors(own_path)):
                if directory in directory_rows:
                    yield path, directory
                if directory.endswith("/") and directory[:-1] in by_path:
                    yield path, directory[:-1]
