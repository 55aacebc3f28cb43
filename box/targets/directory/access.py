"""Looking up the owner's account and allowed directories for each request."""

import asyncio

from box.auth.owner import OwnerFile
from box.errors import Conflict
from box.store.config import Config
from box.store.settings import SettingsFile
from box.targets.directory.rules import DirectoryRules, resolve_user_path


class DirectoryAccess:
    def __init__(self, config: Config, settings: SettingsFile, owner: OwnerFile) -> None:
        self._config = config
        self._settings = settings
        self._owner = owner

    async def get_rules(self) -> DirectoryRules:
        account = await self._owner.get_account()
        if account is None:
            message = "Folder tasks need an owner account. Set one with PUT /api/owner."
            raise Conflict("no_owner", message)
        return DirectoryRules(account, self._settings.value.agent_folders, self._config)

    async def resolve_paths(self, user_paths: list[str]) -> list[str]:
        """Return real paths, so that changing a link later cannot widen `agentFolders`."""
        account = await self._owner.get_account()
        return await asyncio.to_thread(
            lambda: [str(resolve_user_path(path, account)) for path in user_paths]
        )
