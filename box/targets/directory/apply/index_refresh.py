"""Preventing the owner's `git status` from causing a conflict in Keep or Undo."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from box.changes.git.index import is_index_path, is_refresh, read_index
from box.changes.manifest import Change
from box.linux.fs.tree import Tree


def ignore_git_index_refresh(
    tree: Tree, changes: Sequence[Change], expected_directory: Path
) -> list[Change]:
    """Expect the real index if its staged entries equal those in `expected_directory`."""
    return [
        _update_expected_index(tree, change, expected_directory)
        if is_index_path(change.path)
        else change
        for change in changes
    ]


def _update_expected_index(tree: Tree, change: Change, expected_directory: Path) -> Change:
    with suppress(OSError):  # check_conflicts reports this error
        parent_fd, name = tree.resolve_parent(change.path)
        real_index = read_index(name, parent_fd)
        if change.before and is_refresh(
            read_index(f"{expected_directory}/{change.path}"), real_index
        ):
            actual = replace(
                change.before, sha256=hashlib.sha256(real_index).hexdigest(), size=len(real_index)
            )
            return replace(change, before=actual)
    return change
