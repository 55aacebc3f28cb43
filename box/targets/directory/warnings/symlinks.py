"""Finding the new symbolic links that lead out of a task's directories into the owner's files."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from box.changes.manifest import Change
from box.linux.accounts import Account
from box.linux.fs.tree import Tree
from box.models.changes import ChangeWarning
from box.targets.directory.roots import RootMap

_MAX_SYMLINKS = 40  # the kernel's limit for one lookup
_USER_DATA_PATHS = ("/home", "/media", "/mnt", "/run/media", "/var/home")
# Their targets depend on the process that follows them.
_PROCESS_LINK = re.compile(r"/proc/[^/]+(/task/[^/]+)?/(root|cwd)")
_INTERPRETER = re.compile(r"(python|pypy|graalpy|𝜋thon)[\d.]*[dt]*")


@dataclass(frozen=True)
class SymlinkScanner:
    start: Tree
    """The task's starting copy."""
    result: Tree
    """The task's sealed layer."""
    roots: RootMap
    changes: Mapping[str, Change]
    owner: Account

    def find_warnings(self) -> Iterator[ChangeWarning]:
        for path, change in self.changes.items():
            if change.after is None or change.after.kind != "link":
                continue
            link = Path(self.roots.get_real_path(path))
            target = self._resolve_path(link)
            if target is None or self.roots.get_change_path(target) is not None:
                continue
            if self._is_owner_data(target) and not (
                self._is_venv_interpreter(path, target) or self._is_moved_link(change)
            ):
                reason = f"This link leads out of the folder, to {self._read_link(link)}."
                yield ChangeWarning(path=path, kind="outside_link", reason=reason)

    def _resolve_path(self, path: Path) -> Path | None:
        """Return where `path` leads after Keep, or None if its links form a loop."""
        resolved, pending, link_count = Path("/"), list(reversed(path.parts[1:])), 0
        while pending:
            name = pending.pop()
            resolved = resolved.parent if name == ".." else resolved / name
            if _PROCESS_LINK.fullmatch(str(resolved)):
                return Path("/")
            if (target := self._read_link(resolved)) is not None:
                if (link_count := link_count + 1) > _MAX_SYMLINKS:
                    return None
                resolved = Path("/") if target.startswith("/") else resolved.parent
                pending += [name for name in reversed(target.split("/")) if name not in ("", ".")]
        return resolved

    def _read_link(self, real_path: Path) -> str | None:
        path = self.roots.get_change_path(real_path)
        with suppress(OSError):  # not a link
            if path is None:
                return None if real_path.is_relative_to("/proc") else os.readlink(real_path)
            parent, name = (self.result if path in self.changes else self.start).resolve_parent(
                path
            )
            return os.readlink(name, dir_fd=parent)
        return None

    def _is_owner_data(self, target: Path) -> bool:
        """Return True if `target` is in a directory of the owner's, or contains one."""
        directories = (os.path.realpath(self.owner.home), *_USER_DATA_PATHS)
        if any(map(target.is_relative_to, directories)):
            return True
        contained = (*map(Path, directories), *self.roots.by_prefix.values())
        if any(path.is_relative_to(target) for path in contained):
            return True
        for path in (target, *target.parents):
            with suppress(OSError):
                if path.lstat().st_uid == self.owner.uid:
                    return True
        return False

    def _is_venv_interpreter(self, path: str, target: Path) -> bool:
        link = Path(path)
        if link.parent.name != "bin" or os.path.isdir(target):
            return False
        marker = str(link.parent.parent / "pyvenv.cfg")
        has_marker = (self.result if marker in self.changes else self.start).lstat(marker)
        return bool(has_marker and all(map(_INTERPRETER.fullmatch, (link.name, target.name))))

    def _is_moved_link(self, change: Change) -> bool:
        """Return True for the owner's own link, if its target is the same from its new path."""
        source = self.changes.get(change.origin or "")
        if not (source and source.before and source.before.has_same_content(change.after)):
            return False
        links = [Path(self.roots.get_real_path(path)) for path in (source.path, change.path)]
        target = self._read_link(links[1]) or ""
        return len({os.path.normpath(link.parent / target) for link in links}) == 1
