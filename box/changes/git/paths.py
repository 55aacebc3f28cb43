"""Finding git directories, and classifying the paths in them. See gitrepository-layout(5)."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from box.linux.fs.tree import iterate_ancestors, split_path

# A bare repository can contain worktrees, so only these top-level entries are its own.
_BARE_ENTRY = re.compile(
    r"(?:[A-Z_]*HEAD|config(?:\.worktree)?|commondir|description|index|packed-refs|shallow"
    r"|sharedindex\.\w+)\Z"
    r"|(?:annex|branches|hooks|info|lfs|logs|modules|objects|refs|reftable|rr-cache|worktrees)"
    r"(?:/|\Z)"
)
_NESTED = r"(?:(?:modules|worktrees)/.+/)?"
_OBJECT_STORE = re.compile(_NESTED + r"(?:(?:objects|lfs|annex)/|sharedindex\.)", re.DOTALL)
_OBJECT_FILE = re.compile(_NESTED + r"objects/(?:[0-9a-f]{2}/[0-9a-f]+|pack/pack-\w+\.pack)")
_HISTORY_BOUNDARY = re.compile(_NESTED + r"(?:shallow|objects/info/alternates)")
_POINTER = re.compile(_NESTED + r"(?:HEAD|index|packed-refs|(?:refs|reftable|logs)/.*[^/])")
_HOOK = re.compile(_NESTED + r"hooks(?:/.*(?<!\.sample))?", re.DOTALL)
_CONFIG = re.compile(_NESTED + r"config(?:\.worktree)?", re.DOTALL)


class GitPath(NamedTuple):
    directory: str
    """The git directory: "" or a path that ends with "/"."""
    name: str
    """The path relative to `directory`."""

    @property
    def is_in_object_store(self) -> bool:
        """Content-addressed data of git, LFS or git-annex, or a cache of that data."""
        return bool(_OBJECT_STORE.match(self.name)) and not self.is_history_boundary

    @property
    def is_object_file(self) -> bool:
        """A loose object or a pack."""
        return bool(_OBJECT_FILE.fullmatch(self.name))

    @property
    def is_history_boundary(self) -> bool:
        """A file that tells git which objects may be absent from the object store."""
        return bool(_HISTORY_BOUNDARY.fullmatch(self.name))

    @property
    def is_pointer(self) -> bool:
        """A file that refers to objects: a ref, a reflog or the index."""
        return bool(_POINTER.fullmatch(self.name))

    @property
    def is_hook(self) -> bool:
        return bool(_HOOK.fullmatch(self.name))

    @property
    def is_config(self) -> bool:
        return bool(_CONFIG.fullmatch(self.name))


def get_parent_directories(paths: Collection[str]) -> list[str]:
    """Return every ancestor of `paths`, including "", with parents before their children."""
    directories = {""}
    for path in paths:
        while (path := split_path(path)[0]) not in directories:
            directories.add(path)
    return sorted(directories)


def find_git_directories(paths: Collection[str], exists: Callable[[str], bool]) -> set[str]:
    """Return the git directories that contain any of the changed `paths`.

    `exists` tests an unchanged path. A submodule's git directory is part of its parent's.
    """

    def has_entry(path: str) -> bool:
        return path in paths or f"{path}/" in paths or exists(path)

    def is_git_directory(directory: str) -> bool:
        return split_path(directory)[1] == ".git" or (
            has_entry(f"{directory}objects")
            and has_entry(f"{directory}refs")
            and (has_entry(f"{directory}HEAD") or has_entry(f"{directory}config"))
        )

    git_directories: set[str] = set()
    for directory in get_parent_directories(paths):
        if not resolve_git_path(directory, git_directories) and is_git_directory(directory):
            git_directories.add(directory)
    return git_directories


def resolve_git_path(path: str, git_directories: Collection[str]) -> GitPath | None:
    """Return None if `path` is not part of any of `git_directories`."""
    if not git_directories:
        return None
    for directory in (path, *iterate_ancestors(path), ""):
        if directory in git_directories:
            name = path.removeprefix(directory)
            if not name or split_path(directory)[1] == ".git" or _BARE_ENTRY.match(name):
                return GitPath(directory, name)
    return None
