"""The seal policy of a folder task, which enforces the owner's read and write permissions."""

import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass

from box.changes.manifest import Change, Manifest
from box.changes.stack import Node
from box.linux.accounts import Account, has_access
from box.linux.fs.tree import Tree, closing_fd
from box.store.layout import TaskPaths
from box.targets.directory.apply.databases import read_database_files
from box.targets.directory.apply.repositories import find_repositories, read_repository_state
from box.targets.directory.snapshot import get_copy_path
from box.targets.directory.warnings.confirmation import scan_for_warnings
from box.targets.directory.warnings.identity import load_root_ids


@dataclass(frozen=True)
class DirectorySealPolicy:
    owner: Account
    task: Account
    """Used instead of `owner` for the upper layer, whose files have the task's uid."""
    paths: TaskPaths
    roots: Mapping[str, str]
    layer_uid: None = None

    @property
    def started_ns(self) -> int:
        return self.paths.base.stat().st_mtime_ns

    def annotate_manifest(self, manifest: Manifest, sealed: TaskPaths) -> Manifest:
        changed_paths = {change.path for change in manifest.changes}
        with Tree({"": get_copy_path(self.paths, self.roots)}) as start:
            directories = find_repositories(start, changed_paths)
            annotations = {
                "root_ids": load_root_ids(self.paths),
                "database_files": read_database_files(start, manifest.changes),
                "repositories": {
                    directory: read_repository_state(start, directory, changed_paths)
                    for directory in directories
                },
                "warnings": scan_for_warnings(
                    manifest,
                    start=start,
                    layer=sealed.upper,
                    roots=self.roots,
                    git_directories=directories,
                    owner=self.owner,
                ),
            }
        return manifest.model_copy(update=annotations)

    def can_read(self, node: Node) -> bool:
        # Renaming a file that the task cannot read still copies it into the task's layer.
        account = self.task if node.layers[0] == str(self.paths.upper) else self.owner
        return _can_access(account, os.R_OK | (os.X_OK if node.is_directory else 0), node)

    def get_skip_reason(
        self, change: Change, before: Node | None, parent: Node | None
    ) -> str | None:
        name, _, rest = change.path.partition("/")
        if len(self.roots) > 1 and not (name in self.roots and rest):
            return "It is not inside any of the task's folders"
        if before and change.kind == "modified" and not _can_access(self.owner, os.W_OK, before):
            return "The owner cannot write to it"
        if parent and not self._can_write_in(parent, is_edit=change.kind == "modified"):
            return "The owner cannot write in its folder"
        return None

    def _can_write_in(self, directory: Node, *, is_edit: bool) -> bool:
        if directory.status.st_uid == self.owner.uid:
            return is_edit or bool(directory.status.st_mode & stat.S_IWUSR)
        return _can_access(self.owner, os.W_OK, directory)


def _can_access(account: Account, mode: int, node: Node) -> bool:
    if node.status.st_uid == account.uid:
        return True
    parent_path, name = os.path.split(node.backing_path)
    with closing_fd(os.open(parent_path, os.O_PATH)) as fd:
        return has_access(account, mode, name or ".", fd)
