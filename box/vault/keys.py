"""The vault's key names and modification times, and the logging of every change."""

import asyncio
from pathlib import Path

from pydantic import RootModel

from box.errors import NotFound
from box.eventlog.log import EventLog
from box.models.base import Model, get_timestamp
from box.models.event_types import VaultKeyRemoved, VaultKeySet
from box.models.vault import VaultKey
from box.store.files import StateFile
from box.vault.file import Vault


class _Entry(Model):
    set_at: str


class _Metadata(RootModel[dict[str, _Entry]]):
    pass


class VaultKeys:
    def __init__(self, vault: Vault, metadata_path: Path, log: EventLog) -> None:
        self._vault = vault
        self._metadata = StateFile(metadata_path, _Metadata({}))
        self._log = log
        self._lock = asyncio.Lock()

    async def list_keys(self) -> list[VaultKey]:
        return [
            self._describe_key(name) for name in sorted(await asyncio.to_thread(self._vault.read))
        ]

    async def set_key(self, name: str, value: str, who: str) -> VaultKey:
        async with self._lock:
            await asyncio.to_thread(self._vault.write, name, value)
            await self._log.append(VaultKeySet(who=who, name=name))
            await self._metadata.update(
                lambda old: _Metadata(old.root | {name: _Entry(set_at=get_timestamp())})
            )
            return self._describe_key(name)

    async def remove_key(self, name: str, who: str) -> VaultKey:
        async with self._lock:
            if name not in await asyncio.to_thread(self._vault.read):
                raise NotFound("no_such_key", f"The vault has no key named {name}.")
            removed = self._describe_key(name)
            await asyncio.to_thread(self._vault.write, name, None)
            await self._log.append(VaultKeyRemoved(who=who, name=name))
            await self._metadata.update(
                lambda old: _Metadata(
                    {key: entry for key, entry in old.root.items() if key != name}
                )
            )
            return removed

    def _describe_key(self, name: str) -> VaultKey:
        entry = self._metadata.value.root.get(name)
        return VaultKey(name=name, set_at=entry.set_at if entry else None)
