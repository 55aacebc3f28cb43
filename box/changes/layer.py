"""Writing a sealed layer: files, directories and whiteouts that depend on no other layer."""

import errno
import os
import stat
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from box.changes.manifest import Change
from box.changes.stack import Node
from box.linux.fs.copying import copy_file, copy_special_file
from box.linux.fs.durability import sync_paths
from box.linux.fs.tree import FILE_FLAGS, closing_fd, split_path


class LayerWriter:
    """Populates the root-only directory `root`, and records the paths to sync."""

    def __init__(
        self, root: Path, uid: int | None = None, modes: Mapping[str, int] | None = None
    ) -> None:
        self._root = f"{root}/"
        self._uid = uid
        self._modes = modes or {}
        self._directory_paths = {""}
        self.files: list[str] = []
        root.mkdir(0o700, exist_ok=True)

    @property
    def directories(self) -> list[str]:
        return [self._root + path for path in self._directory_paths]

    def add_directory(self, path: str) -> None:
        if path in self._directory_paths:
            return
        self.add_directory(split_path(path)[0])
        self._directory_paths.add(path)
        try:
            os.mkdir(self._root + path, 0o700)
        except FileExistsError:
            return
        if self._uid is not None:
            os.chown(self._root + path, self._uid, self._uid)
            os.chmod(self._root + path, self._modes.get(path, 0o755) & 0o1777)

    def add_file(self, path: str, source: str, *, is_link: bool, share: bool = True) -> None:
        """With `share`, create a hard link to `source` if possible. Otherwise copy it."""
        self.add_directory(split_path(path)[0])
        target = self._root + path
        if not (share and _try_link(source, target)):
            if is_link:
                copy_special_file(source, None, target, None)
            else:
                with closing_fd(os.open(source, FILE_FLAGS)) as fd:
                    copy_file(fd, None, target)
        if self._uid is not None:
            os.lchown(target, self._uid, self._uid)
        if not is_link:
            self.files.append(target)

    def add_whiteout(self, path: str) -> None:
        parent = split_path(path)[0]
        self.add_directory(parent)
        # Without this xattr, readdir lists the whiteouts of a directory that is in one layer only.
        os.setxattr(self._root + parent, "trusted.overlay.origin", b"")
        os.mknod(self._root + path.removesuffix("/"), stat.S_IFCHR, 0)


def _try_link(source: str, target: str) -> bool:
    try:
        os.link(source, target, follow_symlinks=False)
    except FileExistsError:
        return True
    except OSError as error:
        if error.errno in (errno.EXDEV, errno.EMLINK):
            return False
        raise
    return True


def get_whiteout_paths(changes: Sequence[Change]) -> list[str]:
    """Return the deleted paths that no deleted parent or replacement entry already hides."""
    deleted = {change.path for change in changes if change.after is None}
    replaced = {change.path.removesuffix("/") for change in changes if change.after}
    return [
        path
        for path in deleted
        if split_path(path)[0] not in deleted and path.removesuffix("/") not in replaced
    ]


def narrow_whiteouts(layer: Path, changes: Sequence[Change], newer: Node, uid: int) -> None:
    """Replace a directory's whiteout with one for each entry that the task deleted.

    This applies where `newer`, the layers published since the task started, has other entries
    in that directory. They stay visible.
    """
    deleted: dict[str, dict[str, str]] = defaultdict(dict)
    for change in changes:
        if change.after is None:
            parent, name = split_path(change.path)
            deleted[parent][name] = change.path
    writer = LayerWriter(layer, uid)

    def has_newer_entries(path: str) -> bool:
        directory = newer.find_node(path) if path.endswith("/") else None
        if directory is None or not directory.is_directory:
            return False
        deleted_children = deleted[path]
        names = (name for name in directory.list_names() if directory.get_child(name))
        return any(
            name not in deleted_children or has_newer_entries(deleted_children[name])
            for name in names
        )

    def expand_whiteout(directory: str) -> None:
        writer.add_directory(directory)
        for path in deleted[directory].values():
            if has_newer_entries(path):
                expand_whiteout(path)
            else:
                writer.add_whiteout(path)

    if conflicting_whiteouts := [
        path for path in get_whiteout_paths(changes) if has_newer_entries(path)
    ]:
        for path in conflicting_whiteouts:
            (layer / path).unlink()
            expand_whiteout(path)
        sync_paths([], writer.directories)
