"""Validating the directories that a task may work on."""

import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from box.errors import Forbidden, Invalid
from box.linux.accounts import Account, has_access
from box.store.config import Config
from box.util.path_locks import paths_overlap

_SYSTEM_DIRECTORIES = tuple(
    Path("/", name)
    for name in "bin boot dev efi etc lib lib32 lib64 proc root run sbin sys usr var".split()  # noqa: SIM905
)
_SYSTEM_EXCEPTIONS = (Path("/run/media"), Path("/var/home"), Path("/var/tmp"), Path("/var/www"))
_ALLOW_HINT = "To allow it, add it under Settings, Permissions (agentFolders)"


@dataclass(frozen=True)
class DirectoryRules:
    """Every method blocks."""

    owner: Account
    allowed_directories: Sequence[str]
    config: Config

    def resolve_roots(self, user_paths: Sequence[str]) -> dict[str, str]:
        """Resolve and check `user_paths`. Return each real path by its name in the sandbox."""
        directories = [resolve_user_path(text, self.owner) for text in user_paths]
        roots: dict[str, str] = {}
        for directory in directories:
            self.check_directory(directory)
            for other in map(Path, roots.values()):
                if paths_overlap(directory, other):
                    message = f"{directory} and {other} overlap. Give only the outer folder, once."
                    raise Invalid("nested_folders", message)
            roots[_get_unique_name(directory.name, roots)] = str(directory)
        return roots

    def check_directory(self, directory: Path) -> None:
        if directory.is_relative_to(self.config.home) or any(
            state.is_relative_to(directory) for state in (self.config.home, self.config.vault)
        ):
            _raise_not_allowed(directory, "it holds, or is part of, the box's own state")
        if self._is_system(directory):
            _raise_not_allowed(directory, "it is a system folder")
        self._check_allowlist(directory)
        try:
            status = directory.stat()
        except OSError as error:
            raise Invalid("no_such_folder", f"Cannot open {directory}: {error.strerror}.") from None
        if not stat.S_ISDIR(status.st_mode):
            raise Invalid(
                "not_a_folder", f"{directory} is not a folder. Give the one that holds it."
            )
        if status.st_uid == 0:
            _raise_not_allowed(directory, "it belongs to root")
        if not has_access(self.owner, os.R_OK | os.X_OK, str(directory)):
            _raise_not_allowed(directory, f"{self.owner.name} cannot read it")

    @property
    def _home(self) -> Path:
        return Path(os.path.realpath(self.owner.home))

    def _is_system(self, directory: Path) -> bool:
        # Some accounts' home is a system directory, such as / or /bin.
        homes = [self._home] if len(self._home.parts) > 3 else []
        if any(directory.is_relative_to(allowed) for allowed in (*_SYSTEM_EXCEPTIONS, *homes)):
            return False
        return any(directory.is_relative_to(system) for system in _SYSTEM_DIRECTORIES)

    def _check_allowlist(self, directory: Path) -> None:
        if not self.allowed_directories:
            if self._home not in directory.parents:
                is_home = directory == self._home
                reason = "it is your whole home" if is_home else f"it is not inside {self._home}"
                _raise_not_allowed(directory, f"{reason}. {_ALLOW_HINT}")
        elif not any(directory.is_relative_to(allowed) for allowed in self.allowed_directories):
            _raise_not_allowed(directory, f"it is not in one of the allowed folders. {_ALLOW_HINT}")


def resolve_user_path(user_path: str, owner: Account | None) -> Path:
    """Return the real path of `user_path`, which may have `~`, quotes or outer whitespace."""

    def expand_home(text: str) -> str:
        first, slash, rest = text.partition("/")
        return owner.home + slash + rest if owner and first in ("~", f"~{owner.name}") else text

    unquoted = user_path.strip()
    if len(unquoted) > 1 and unquoted[0] == unquoted[-1] and unquoted[0] in "'\"":
        unquoted = unquoted[1:-1]
    path = (
        expand_home(user_path) if os.path.isdir(expand_home(user_path)) else expand_home(unquoted)
    )
    if not os.path.isabs(path):
        raise Invalid(
            "relative_folder", f"{user_path!r} is not a full path. Start it with / or ~/."
        )
    return Path(os.path.realpath(path))


def _raise_not_allowed(directory: Path, reason: str) -> None:
    raise Forbidden("folder_not_allowed", f"An agent cannot work on {directory}: {reason}.")


def _get_unique_name(name: str, roots: dict[str, str]) -> str:
    candidate, number = name, 1
    while candidate in roots:
        number += 1
        candidate = f"{os.fsdecode(os.fsencode(name)[:250])}-{number}"
    return candidate
