"""Creating a backup. It contains the vault, so it is logged and sent to the webhook."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from box import __version__
from box.backup.encryption import Key, encrypt_stream
from box.backup.snapshot import Snapshotter
from box.eventlog.log import EventLog
from box.models.backup import BackupLabel
from box.models.base import get_timestamp, to_json
from box.models.event_types import BackupStarted
from box.models.webhook import WebhookChoice
from box.notifications.webhook import DeliveryError, Notification, send_notification
from box.store.layout import FORMAT_VERSION
from box.store.settings import SettingsFile, WebhookFile
from box.util.asyncio import BackgroundTasks

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class BackupCreator:
    log: EventLog
    settings: SettingsFile
    webhook: WebhookFile
    snapshotter: Snapshotter
    background: BackgroundTasks

    @asynccontextmanager
    async def create_backup(
        self, key: Key, who: str
    ) -> AsyncIterator[tuple[BackupLabel, AsyncIterator[bytes]]]:
        """Yield the label and the encrypted chunks, which must be read inside the block."""
        await self.log.append(BackupStarted(who=who))
        if webhook := self.webhook.value.choice:
            self.background.start(_notify_owner(webhook, who))
        async with self.snapshotter.take_snapshot() as snapshot:
            label = BackupLabel(
                box=socket.gethostname(),
                name=self.settings.value.name,
                made_at=get_timestamp(),
                version=__version__,
                format=FORMAT_VERSION,
            )
            yield (
                label,
                _iterate_in_thread(encrypt_stream(key, to_json(label), snapshot.iter_chunks())),
            )


async def _iterate_in_thread(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    while chunk := await asyncio.to_thread(next, chunks, b""):
        yield chunk


async def _notify_owner(webhook: WebhookChoice, who: str) -> None:
    text = f"A backup, which holds your keys, was started by {who}."
    try:
        await send_notification(webhook, Notification("GurtOS", text, "/log", is_urgent=True))
    except DeliveryError as error:
        logger.warning("Could not notify the owner of a backup. %s", error)
