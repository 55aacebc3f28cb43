"""Keeping a git repository consistent when the owner has used it since the change list was made.

The owner's later history can depend on any object, and on files that no path of the change list
names. So a fingerprint of the git directory's other files decides. While it is unchanged, every
change applies. Once it differs, objects are only added, and a change that could break the owner's
history is a conflict. The same rules serve Keep and Undo Keep.
"""

import hashlib
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from box.changes.git.index import hash_staged_entries, is_index_path, read_index
from box.changes.git.paths import GitPath, find_git_directories, resolve_git_path
from box.changes.manifest import Change, RepositoryState
from box.linux.fs.content import hash_file, read_small_file
from box.linux.fs.tree import FILE_FLAGS, Tree, closing_fd, suppress_missing

_STAGING_PREFIX = ".box-"


@dataclass
class RepositoryCheck:
    states: dict[str, RepositoryState] = field(default_factory=dict)
    """The current state of each git directory that contains a change."""
    omitted: set[str] = field(default_factory=set)
    """The paths of the changes that must not be applied."""
    conflicts: list[str] = field(default_factory=list)
    directories_losing_objects: list[str] = field(default_factory=list)
    """The git directories from which objects are removed, because their state is unchanged."""


def find_repositories(tree: Tree, paths: Collection[str]) -> set[str]:
    return find_git_directories(paths, lambda path: tree.lstat(path) is not None)


def read_repository_state(tree: Tree, directory: str, excluded: Collection[str]) -> RepositoryState:
    """Fingerprint the git directory `directory`, without the paths in `excluded`."""
    records, checksums = [], []
    for git_path in _walk_repository(tree, directory):
        if (path := directory + git_path.name) not in excluded:
            name = os.fsencode(git_path.name)
            # An object's name already identifies its content.
            records.append(name if git_path.is_in_object_store else name + _hash_file(tree, path))
            if git_path.is_object_file:
                checksums.append(zlib.crc32(name))
    sha256 = hashlib.sha256(b"\0".join(sorted(records))).hexdigest() if records else ""
    return RepositoryState(sha256, tuple(sorted(checksums)))


def check_repositories(
    tree: Tree,
    changes: Sequence[Change],
    *,
    directories: Collection[str],
    expected: Mapping[str, RepositoryState],
    task_paths: Collection[str],
    source: Path,
) -> RepositoryCheck:
    """Decide which of `changes` are safe for the git directories `directories`.

    `task_paths` holds every path of the task's change list, and `source` the new files' content.
    """
    by_directory: dict[str, dict[GitPath, Change]] = defaultdict(dict)
    for change in changes:
        if git_path := resolve_git_path(change.path, directories):
            by_directory[git_path.directory][git_path] = change
    check = RepositoryCheck()
    for directory, members in by_directory.items():
        actual = check.states[directory] = read_repository_state(tree, directory, task_paths)
        start = expected.get(directory, RepositoryState())
        objects = [change for git_path, change in members.items() if git_path.is_in_object_store]
        replaced = [change.path for change in objects if change.before]
        check.omitted.update(
            change.path for change in objects if not change.before and tree.lstat(change.path)
        )
        if actual.sha256 == start.sha256:
            check.directories_losing_objects += [directory] if replaced else []
            continue
        check.omitted.update(replaced)
        is_pruned = not set(actual.object_checksums).issuperset(start.object_checksums)
        check.conflicts += _find_conflicts(members, is_pruned=is_pruned)
        check.conflicts += _find_removed_branches(tree, directory, members, source)
    return check


def _find_conflicts(members: Mapping[GitPath, Change], *, is_pruned: bool) -> Iterator[str]:
    for git_path, change in members.items():
        removes_repository = git_path.name == "HEAD" and change.after is None
        # After the owner's `git gc`, a ref or an index may name an object that no longer exists.
        if removes_repository or (is_pruned and git_path.is_pointer and change.after):
            yield git_path.directory or "./"
        elif git_path.is_history_boundary and change.before:
            yield change.path


def _find_removed_branches(
    tree: Tree, directory: str, members: Mapping[GitPath, Change], source: Path
) -> Iterator[str]:
    """Yield the changes that would delete a branch which the owner has checked out."""
    by_name = {git_path.name: change for git_path, change in members.items()}

    def has_branch(branch: str, changed: Mapping[str, Change]) -> bool:
        if changed[branch].after if branch in changed else tree.lstat(directory + branch):
            return True
        with Tree({"": source}) as new_files:
            source_tree = new_files if "packed-refs" in changed else tree
            packed = read_small_file(source_tree, f"{directory}packed-refs")
        return os.fsencode(f" {branch}\n") in packed

    worktrees = _list_names(tree, f"{directory}worktrees/")
    for head in {"HEAD", *(f"worktrees/{name}/HEAD" for name in worktrees)} - by_name.keys():
        content = os.fsdecode(read_small_file(tree, directory + head))
        match = re.fullmatch(r"ref: (refs/heads/[^\s\0]+)\s*", content)
        if match is None or ".." in (branch := match[1]):
            continue
        if has_branch(branch, {}) and not has_branch(branch, by_name):
            yield directory + (branch if branch in by_name else "packed-refs")


def _list_names(tree: Tree, directory: str) -> list[str]:
    with suppress_missing():
        return os.listdir(tree.get_directory_fd(directory))
    return []


def _walk_repository(tree: Tree, directory: str) -> Iterator[GitPath]:
    pending = [""]
    while pending:
        parent = pending.pop()
        with suppress_missing(), os.scandir(tree.get_directory_fd(directory + parent)) as entries:
            for entry in entries:
                name = parent + entry.name
                is_own = parent or resolve_git_path(directory + name, [directory])
                if is_own and not entry.name.startswith(_STAGING_PREFIX):
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{name}/")
                    elif entry.is_file(follow_symlinks=False):
                        yield GitPath(directory, name)


def _hash_file(tree: Tree, path: str) -> bytes:
    with suppress_missing():
        parent, name = tree.resolve_parent(path)
        if is_index_path(path) and (content := hash_staged_entries(read_index(name, parent))):
            return content
        with closing_fd(os.open(name, FILE_FLAGS, dir_fd=parent)) as fd:
            return hash_file(fd).encode()
    return b""
