"""Reading a stack of sealed layers as overlayfs would, without mounting it."""

import os
import stat
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from box.linux.fs.tree import lstat_or_none


def is_whiteout(status: os.stat_result) -> bool:
    return stat.S_ISCHR(status.st_mode) and status.st_rdev == 0


class Node:
    """An entry of the merged tree. A directory's `path` is "" or ends with "/"."""

    __slots__ = ("_child_directories", "_layers_by_name", "layers", "path", "status")

    def __init__(self, layers: list[str], path: str, status: os.stat_result) -> None:
        self.layers = layers
        self.path = path
        self.status = status
        self._layers_by_name: dict[str, list[str]] | None = None
        self._child_directories: dict[str, Node] = {}

    @classmethod
    def from_layers(cls, layers: Sequence[Path]) -> Node:
        """Return the merged root directory of `layers`, which are ordered topmost first."""
        return cls([str(layer) for layer in layers], "", os.stat(layers[0]))

    @property
    def is_directory(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)

    @property
    def backing_path(self) -> str:
        """The entry's path in its topmost layer."""
        return f"{self.layers[0]}/{self.path}"

    def list_names(self) -> set[str]:
        """Return the names in every layer, including those that a whiteout hides."""
        return {*self._index_upper_layers(), *os.listdir(f"{self.layers[-1]}/{self.path}")}

    def get_child(self, name: str) -> Node | None:
        if name in self._child_directories:
            return self._child_directories[name]
        directory = None
        for layer in (*self._index_upper_layers().get(name, ()), self.layers[-1]):
            status = lstat_or_none(f"{layer}/{self.path}{name}")
            if status is None:
                continue
            if not stat.S_ISDIR(status.st_mode):
                if directory or is_whiteout(status):
                    break
                return Node([layer], self.path + name, status)
            if directory is None:
                directory = self._child_directories[name] = Node([], f"{self.path}{name}/", status)
            directory.layers.append(layer)
        return directory

    def find_node(self, path: str) -> Node | None:
        node: Node | None = self
        for name in filter(None, path.split("/")):
            node = node.get_child(name) if node and node.is_directory else None
        return node

    def _index_upper_layers(self) -> dict[str, list[str]]:
        """Map each name to the layers that contain it, except the possibly huge bottom layer."""
        if self._layers_by_name is None:
            self._layers_by_name = defaultdict(list)
            for layer in self.layers[:-1]:
                for name in os.listdir(f"{layer}/{self.path}"):
                    self._layers_by_name[name].append(layer)
        return self._layers_by_name
