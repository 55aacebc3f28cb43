"""`owner.json`: the Linux account that owns the box."""

import asyncio
from pathlib import Path

from box.errors import Invalid
from box.linux.accounts import Account, find_account
from box.models.base import get_timestamp
from box.models.settings import Owner
from box.store.files import StateFile


class OwnerFile:
    def __init__(self, path: Path, default_name: str | None) -> None:
        self._file = StateFile(path, Owner())
        self._default_name = default_name

    @property
    def name(self) -> str | None:
        return self._file.value.user or self._default_name

    async def get_account(self) -> Account | None:
        """Not cached, because groups change and a deleted account's uid may be reused."""
        return await asyncio.to_thread(find_account, self.name) if self.name else None

    async def set_user(self, user: str) -> None:
        account = await asyncio.to_thread(find_account, user.strip())
        if account is None:
            raise Invalid("no_such_user", f"This computer has no account named {user!r}.")
        if account.uid == 0:
            raise Invalid("root_owner", "Root cannot be the owner. Name a person's account.")
        await self._file.update(
            lambda old: (
                old
                if old.user == account.name
                else Owner(user=account.name, set_at=get_timestamp())
            )
        )
