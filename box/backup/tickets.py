"""Single-use tickets for downloading a backup, since a browser streams only a GET to disk."""

import asyncio
import secrets

from box.backup.encryption import Key
from box.errors import NotFound

_LIFETIME_SECONDS = 60


class BackupTickets:
    def __init__(self) -> None:
        self._tickets: dict[str, tuple[Key, str]] = {}

    def issue_ticket(self, key: Key, who: str) -> str:
        ticket = secrets.token_urlsafe(16)
        self._tickets[ticket] = (key, who)
        asyncio.get_running_loop().call_later(_LIFETIME_SECONDS, self._tickets.pop, ticket, None)
        return ticket

    def redeem_ticket(self, ticket: str, who: str) -> Key:
        key, holder = self._tickets.pop(ticket, (None, None))
        if key is None or holder != who:
            message = "That download is used or expired. Start a new backup."
            raise NotFound("no_such_ticket", message)
        return key
