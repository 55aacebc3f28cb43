from urllib.parse import urlsplit

from box.api.callers import Role
from box.api.routing import RequestContext, Routes
from box.errors import NotFound
from box.eventlog.log import EventLog
from box.models.event_types import WebhookChanged
from box.models.webhook import StoredWebhook, Webhook, WebhookChoice
from box.notifications.webhook import Notification, send_notification
from box.store.settings import WebhookFile

routes = Routes()


@routes.add("GET /api/webhook", Role.OWNER)
async def show_webhook(context: RequestContext, webhook: WebhookFile) -> Webhook:
    """Return the webhook's host and the portal URL, which are null if no webhook is set."""
    config = webhook.value.choice
    return (
        Webhook(host=urlsplit(config.url).hostname, portal=config.portal) if config else Webhook()
    )


@routes.add("PUT /api/webhook", Role.OWNER)
async def set_webhook(
    context: RequestContext, body: WebhookChoice, webhook: WebhookFile, log: EventLog
) -> Webhook:
    """Send notifications of future approvals and finished tasks to an ntfy topic."""
    return await _store_webhook(context, body, webhook, log)


@routes.add("DELETE /api/webhook", Role.OWNER)
async def remove_webhook(context: RequestContext, webhook: WebhookFile, log: EventLog) -> Webhook:
    """Stop sending notifications. Idempotent."""
    return await _store_webhook(context, None, webhook, log)


@routes.add("POST /api/webhook/test", Role.OWNER, operation_id="try_webhook")
async def send_test_notification(context: RequestContext, webhook: WebhookFile) -> Webhook:
    """Send a test message."""
    config = webhook.value.choice
    if config is None:
        raise NotFound("no_webhook", "No webhook is set. Set one first.")
    await send_notification(
        config, Notification("GurtOS", "This is a test. Notifications work.", "/")
    )
    return await show_webhook(context, webhook)


async def _store_webhook(
    context: RequestContext, config: WebhookChoice | None, webhook: WebhookFile, log: EventLog
) -> Webhook:
    if config != webhook.value.choice:
        await webhook.update(lambda _: StoredWebhook(choice=config, since=log.head.seq))
        host = (await show_webhook(context, webhook)).host
        await log.append(WebhookChanged(who=context.caller.name, host=host))
    return await show_webhook(context, webhook)
