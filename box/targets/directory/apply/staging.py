"""Creating each new entry completely in a staging directory, before it is swapped in."""

import os
from contextlib import suppress

from box.changes.manifest import Entry
from box.linux.fs.content import copy_content
from box.linux.fs.handles import link_descriptor, open_handle
from box.linux.fs.metadata import drop_acls
from box.linux.fs.tree import DIRECTORY_FLAGS, FILE_FLAGS, NEW_FILE_FLAGS, Tree, closing_fd
from box.targets.directory.apply.conflicts import verify_file
from box.targets.directory.apply.planner import EntrySpec


class Stager:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._staged_hardlinks: dict[tuple[str, str, str], str] = {}

    def stage_entry(self, path: str, entry: Entry, spec: EntrySpec) -> int:
        """Create the entry at `path`, and return its inode number."""
        if entry.kind == "link":
            stage_fd, name = self._tree.resolve_parent(path)
            os.symlink(os.readlink(spec.source), name, dir_fd=stage_fd)
            spec.metadata.apply_to_name(name, stage_fd)
        elif not self._try_link(path, entry, spec):
            self._create_copy(path, entry, spec)
        stage_fd, name = self._tree.resolve_parent(path)
        return os.lstat(name, dir_fd=stage_fd).st_ino

    def _try_link(self, path: str, entry: Entry, spec: EntrySpec) -> bool:
        """Link `path` to an existing inode that already has the planned content and metadata."""
        source = spec.hardlink_source
        if spec.original_handle:
            if self._try_link_original(path, entry, spec, spec.original_handle):
                return True
            # If Keep displaced every name, the first restored one stands in for the old inode.
            key = (spec.original_handle, entry.sha256, repr(spec.metadata))
            if (first := self._staged_hardlinks.setdefault(key, path)) != path:
                source = first
        if source:
            with suppress(OSError):
                (parent, old), (stage_fd, new) = (
                    self._tree.resolve_parent(source),
                    self._tree.resolve_parent(path),
                )
                os.link(old, new, src_dir_fd=parent, dst_dir_fd=stage_fd, follow_symlinks=False)
                return True
        return False

    def _try_link_original(self, path: str, entry: Entry, spec: EntrySpec, handle: str) -> bool:
        stage_fd, name = self._tree.resolve_parent(path)
        with suppress(OSError), closing_fd(open_handle(handle, stage_fd, FILE_FLAGS)) as fd:
            if verify_file(fd, entry) == spec.metadata:
                link_descriptor(fd, name, stage_fd)
                return True
        return False

    def _create_copy(self, path: str, entry: Entry, spec: EntrySpec) -> None:
        stage_fd, name = self._tree.resolve_parent(path)
        if entry.kind == "folder":
            os.mkdir(name, 0o700, dir_fd=stage_fd)
        flags = DIRECTORY_FLAGS if entry.kind == "folder" else NEW_FILE_FLAGS
        with closing_fd(os.open(name, flags, 0o600, dir_fd=stage_fd)) as fd:
            if entry.kind == "file":
                with closing_fd(os.open(spec.source, FILE_FLAGS)) as source:
                    copy_content(source, fd)
            drop_acls(fd)
            spec.metadata.apply_to_fd(fd)
