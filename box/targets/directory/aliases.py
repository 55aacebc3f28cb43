"""`links.json`: the workspace name that is the alias of each set of directories."""

import hashlib
import os
import re
from pathlib import Path

from pydantic import RootModel

from box.models.base import Model
from box.store.files import StateFile

_ALIAS_NAME = re.compile(r"owner-.*-[0-9a-f]{8,}")


class DirectoryAlias(Model):
    roots: dict[str, str]


class _Aliases(RootModel[dict[str, DirectoryAlias]]):
    pass


def is_alias_name(name: str) -> bool:
    return _ALIAS_NAME.fullmatch(name) is not None


class AliasStore:
    def __init__(self, home: Path) -> None:
        self._file = StateFile(home / "links.json", _Aliases({}))

    @property
    def all(self) -> dict[str, DirectoryAlias]:
        return self._file.value.root

    async def get_or_create_alias(self, roots: dict[str, str]) -> str:
        link = DirectoryAlias(roots=roots)
        slug = re.sub(r"[^a-z0-9]+", "-", next(iter(roots)).lower())[:24].strip("-") or "folder"
        digest = hashlib.sha256(b"\0".join(map(os.fsencode, roots.values()))).hexdigest()
        name = ""

        def add_alias(links: _Aliases) -> _Aliases:
            nonlocal name
            # An alias never changes its target: on a collision, use a longer hash prefix.
            names = (f"owner-{slug}-{digest[:length]}" for length in (8, 16, 32))
            name = next(name for name in names if links.root.get(name, link) == link)
            return links if name in links.root else _Aliases(links.root | {name: link})

        if add_alias(self._file.value) is not self._file.value:
            await self._file.update(add_alias)
        return name
