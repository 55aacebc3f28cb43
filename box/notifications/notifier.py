"""Notifying the webhook of approvals and finished tasks."""

import logging
from datetime import UTC, datetime, timedelta

from box.eventlog.consumer import LogConsumer
from box.eventlog.cursors import Cursors
from box.eventlog.lines import LogRecord
from box.eventlog.log import EventLog
from box.models.event_types import ApprovalAsked, TaskEvent, parse_event
from box.notifications.webhook import DeliveryError, Notification, send_notification
from box.store.settings import WebhookFile
from box.tasks.state import get_allowed_actions
from box.tasks.tables import ApprovalTable, TaskTable

_MAX_EVENT_AGE = timedelta(hours=12)

logger = logging.getLogger(__name__)


class WebhookNotifier(LogConsumer):
    cursor_name = "_announcer"
    max_retry_seconds = 60
    is_ordered = True
    replays_without_cursor = False

    def __init__(
        self,
        log: EventLog,
        cursors: Cursors,
        webhook: WebhookFile,
        tasks: TaskTable,
        approvals: ApprovalTable,
    ) -> None:
        super().__init__(log, cursors)
        self._webhook = webhook
        self._tasks = tasks
        self._approvals = approvals
        self._last_failed_seq = 0

    async def has_backlog(self) -> bool:
        return self._webhook.value.choice is not None

    def matches_record(self, record: LogRecord) -> bool:
        stored = self._webhook.value
        if stored.choice is None or record["seq"] <= stored.since:
            return False
        has_ended = record["type"] == "task.state" and record.get("state") in ("done", "failed")
        return bool(has_ended or record["type"] == "approval.asked")

    async def process_record(self, record: LogRecord) -> bool:
        event, webhook = parse_event(record), self._webhook.value.choice
        assert isinstance(event, TaskEvent)
        if webhook and (notification := self._build_notification(event)):
            try:
                await send_notification(webhook, notification)
            except DeliveryError as error:
                if event.seq != self._last_failed_seq:
                    logger.warning("Could not notify the webhook of task %s. %s", event.task, error)
                self._last_failed_seq = event.seq
                return error.is_permanent
        return True

    def _build_notification(self, event: TaskEvent) -> Notification | None:
        """Return None if `event` is obsolete. An agent's text may quote a file, so none is sent."""
        task = self._tasks[event.task]
        is_expired = datetime.now(UTC) - datetime.fromisoformat(event.at) > _MAX_EVENT_AGE
        if is_expired or task.worker == "upload" or task.state == "undone":
            return None
        title, path = task.title if task.has_owner_title else f"Task {task.id}", f"/tasks/{task.id}"
        if isinstance(event, ApprovalAsked):
            if self._approvals[event.approval].state != "pending":
                return None
            return Notification(title, "Needs your OK.", path, is_urgent=True)
        if task.state == "failed":
            return Notification(title, "Failed.", path)
        is_reviewable = "keep" in get_allowed_actions(task)
        return Notification(title, "Ready to review." if is_reviewable else "Done.", path)
