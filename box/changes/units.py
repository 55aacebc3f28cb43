"""Units: sets of changes that are only consistent together, and so are kept or skipped together."""

import re
from collections.abc import Collection, Iterator, Mapping

from box.changes.databases import AUXILIARY_SUFFIXES, get_database_path, may_be_database
from box.changes.git.paths import resolve_git_path
from box.changes.manifest import Change
from box.linux.fs.tree import iterate_ancestors

_OTHER_REPOSITORY = re.compile(r"(?:[^/]+/)*?\.(?:hg|jj|svn)/")


def get_unit_keys(
    changes: Collection[Change],
    git_directories: Collection[str],
    warned_paths: Collection[str] = (),
) -> dict[str, str]:
    """Map each path that is in a unit to the unit's key: a repository's or a database's path.

    `flagged` holds the paths that have a warning. Such a hook or edit of git's configuration is
    outside its unit, so that the commits can be kept without it.
    """
    keys = dict(_find_database_members(changes))
    for change in changes:
        path = change.path
        if git_path := resolve_git_path(path, git_directories):
            is_optional = git_path.is_hook or (git_path.is_config and change.before)
            if not (is_optional and path in warned_paths):
                keys[path] = git_path.directory or "./"
        elif path.endswith("/.git"):
            # A submodule's or worktree's pointer into the git directory of an enclosing repository.
            candidates = (f"{parent}.git/" for parent in (*iterate_ancestors(path), ""))
            if directory := next(filter(git_directories.__contains__, candidates), None):
                keys[path] = directory
        elif match := _OTHER_REPOSITORY.match(path):
            keys[path] = match[0]
    return keys


def group_by_unit(unit_keys: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the paths of each unit, by the unit's key."""
    members: dict[str, list[str]] = {}
    for path, key in unit_keys.items():
        members.setdefault(key, []).append(path)
    return members


def _find_database_members(changes: Collection[Change]) -> Iterator[tuple[str, str]]:
    journals = [change.path for change in changes if change.path.endswith(AUXILIARY_SUFFIXES)]
    by_path = {change.path: change for change in changes} if journals else {}
    for path in journals:
        database = get_database_path(path)
        if database not in by_path:
            yield path, database
        elif may_be_database(by_path[database]):
            yield from ((path, database), (database, database))
