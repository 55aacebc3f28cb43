"""Completing the repositories and databases that a workspace layer changes.

Any other layer can be undone, or can come from a parallel task. So a layer also holds, without
listing them as changes, the unchanged files on which its version of such a unit depends.
"""

import os
import re
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from box.changes.databases import (
    ROLLBACK_JOURNAL,
    WAL,
    get_database_path,
    is_database,
    may_be_database,
)
from box.changes.git.paths import GitPath, find_git_directories, resolve_git_path
from box.changes.layer import LayerWriter
from box.changes.scan import ScannedChange
from box.changes.stack import Node
from box.linux.fs.tree import NAME_MAX, split_path

# Without these, git does not recognize the directory.
_REQUIRED_ENTRY = re.compile(r"(?:modules/.+/)?(?:(?<!logs/)HEAD|config|refs/)")


def inherit_unit_files(
    changes: Mapping[str, ScannedChange], start: Node, layer: LayerWriter, layer_uid: int
) -> None:
    for path, node in (*_find_git_files(changes, start), *_find_database_files(changes, start)):
        if path in changes or f"{path}/" in changes:
            continue
        if node is None:
            layer.add_whiteout(path)
        elif node.is_directory:
            layer.add_directory(node.path)
        elif stat.S_ISREG(node.status.st_mode):
            # chown on a shared inode would modify the workspace's base.
            layer.add_file(
                path, node.backing_path, is_link=False, share=node.status.st_uid == layer_uid
            )


def _find_git_files(
    changes: Mapping[str, ScannedChange], start: Node
) -> Iterator[tuple[str, Node]]:
    """Yield what other layers contribute to each changed repository. The base is never undone."""
    base = Node.from_layers([Path(start.layers[-1])])
    for directory in find_git_directories(changes, lambda path: bool(start.find_node(path))):
        pending = [node] if (node := start.find_node(directory)) and node.is_directory else []
        while pending:
            parent = pending.pop()
            for node in filter(None, map(parent.get_child, parent.list_names())):
                git_path = resolve_git_path(node.path, [directory])
                if git_path and node.layers != base.layers:
                    pending += [node] if node.is_directory else []
                    if _is_dependency(git_path) and not base.find_node(node.path):
                        yield node.path, node


def _is_dependency(git_path: GitPath) -> bool:
    is_required = bool(_REQUIRED_ENTRY.fullmatch(git_path.name))
    return git_path.is_in_object_store or git_path.is_history_boundary or is_required


def _find_database_files(
    changes: Mapping[str, ScannedChange], start: Node
) -> Iterator[tuple[str, Node | None]]:
    """Yield each changed database's files. None stands for a journal that must stay absent."""
    databases = {
        database
        for path, item in changes.items()
        if (database := get_database_path(path)) != path or may_be_database(item.change)
    }
    for database in databases:
        if is_database(
            changes[database].after if database in changes else start.find_node(database)
        ):
            for path in (database, database + WAL, database + ROLLBACK_JOURNAL):
                if len(os.fsencode(split_path(path)[1])) <= NAME_MAX:
                    yield path, start.find_node(path)
