"""The paths in a backup: `home/` is `BOX_HOME`, and `etc/` is the vault's directory."""

import re
from functools import lru_cache
from pathlib import Path

from box.store.config import Config

VAULT_NAME = "vault.env"
RESTORE_DIRECTORY_NAME = "restore"
BEFORE_RESTORE_NAME = "before-restore"
FORMER_OWNER_NAME = "former-owner.json"

# An allowlist, because the vault's directory may contain unrelated files.
_ETC_NAMES = (
    "identity.key",
    "identity.pub",
    "tls.pem",
    "tls-self-signed.pem",
    "update-feed",
    "stdb.env",
)
_MACHINE_LOCAL_NAMES = {
    "programs",
    "trash",
    "reserve",
    "update-news.json",
    "lost+found",
    RESTORE_DIRECTORY_NAME,
    BEFORE_RESTORE_NAME,
}
_REGENERATED_PATTERN = re.compile(
    r"views|journal|empty|index\.db.*|api\.sock|api\.port|\..*", re.DOTALL
)
_USER_DATA_PATTERN = re.compile(
    r"home/(workspaces/[^/]+|tasks/[^/]+/(upper|base)|timemachine/[^/]+/(files|rescued))/.",
    re.DOTALL,
)


def get_etc_files(config: Config) -> dict[str, Path]:
    return {VAULT_NAME: config.vault} | {name: config.vault.with_name(name) for name in _ETC_NAMES}


def is_machine_local(config: Config, name: str) -> bool:
    """Return True if a restore leaves the entry `name` of `BOX_HOME` unchanged."""
    contains_etc = any(
        file.is_relative_to(config.home / name) for file in get_etc_files(config).values()
    )
    return contains_etc or name in _MACHINE_LOCAL_NAMES


@lru_cache
def is_backed_up(config: Config, name: str) -> bool:
    """Include `name` unless it is excluded, so that a new state file is backed up by default."""
    return not (is_machine_local(config, name) or _REGENERATED_PATTERN.fullmatch(name))


def is_allowed_path(config: Config, path: str) -> bool:
    """Return True if a backup may contain the archive path `path`."""
    top, *rest = path.split("/", 2)
    if top == "etc":
        return not rest or "/".join(rest) in get_etc_files(config)
    return top == "home" and (not rest or is_backed_up(config, rest[0]))


def is_user_data_path(path: str) -> bool:
    """Only user data may contain links and special files: the service follows no link there."""
    return _USER_DATA_PATTERN.match(path) is not None
