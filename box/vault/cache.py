"""The vault's entries, cached so that a model call does not read the file."""

import asyncio
import os
from collections.abc import Mapping

from box.vault.file import Vault


class VaultCache:
    """Reloads the vault when the inode, size or ctime of its file changes."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._file_version: object = None
        self._values: Mapping[str, str] = {}

    async def read(self) -> Mapping[str, str]:
        try:
            status = os.stat(self._vault.path)
        except FileNotFoundError:
            return {}
        file_version = (status.st_ino, status.st_size, status.st_ctime_ns)
        if file_version != self._file_version:
            self._values = await asyncio.to_thread(self._vault.read)
            self._file_version = file_version
        return self._values
