"""Notifying the owner, once each, of a new version and of an update's outcome."""

import asyncio
import logging
from dataclasses import dataclass

from box.errors import BoxError
from box.eventlog.log import EventLog
from box.models.base import Model
from box.models.event_types import UpdateAvailable, UpdateEnded, UpdateReady
from box.models.update import Update
from box.notifications.webhook import Notification, send_notification
from box.store.files import StateFile
from box.store.layout import Home
from box.store.settings import WebhookFile
from box.updates.service import Updater

_POLL_SECONDS = 15

logger = logging.getLogger(__name__)


class _NotificationState(Model):
    """`update-news.json`: the subjects of the last notifications."""

    available: str | None = None
    result_at: str | None = None


@dataclass(frozen=True)
class UpdateNotifier:
    home: Home
    log: EventLog
    webhook: WebhookFile
    updater: Updater

    async def run(self) -> None:
        """Poll the updater's files. Return at once on a host that is not GurtOS."""
        ready_version = None
        while True:
            try:
                if not (update := await self.updater.get_status()).supported:
                    return
                await self._notify_changes(update)
                if update.next and update.next != ready_version:
                    await self.log.append(UpdateReady(version=update.next))
                ready_version = update.next
            except (BoxError, OSError) as error:
                logger.warning("Could not notify the owner of an update. %s", error)
            await asyncio.sleep(_POLL_SECONDS)

    async def _notify_changes(self, update: Update) -> None:
        path = self.home.path / "update-news.json"
        state = await asyncio.to_thread(StateFile, path, _NotificationState())

        async def notify_owner(event: UpdateEnded | UpdateAvailable, **fields: str) -> None:
            await self.log.append(event)
            await state.update(lambda old: old.model_copy(update=fields))
            if webhook := self.webhook.value.choice:
                notification = Notification("GurtOS", event.message, "/settings/updates")
                await send_notification(webhook, notification)

        is_final = not (update.on_trial or update.next)
        if is_final and (last := update.last) and last.at != state.value.result_at:
            ended = UpdateEnded(outcome=last.outcome, message=last.message)
            await notify_owner(ended, result_at=last.at)
        if (version := update.available) and version != state.value.available:
            available = UpdateAvailable(version=version, message=f"GurtOS {version} is available.")
            await notify_owner(available, available=version)
