"""The webhook for notifications of approvals and finished tasks."""

from pydantic import Field

from box.models.base import Model, Request
from box.models.hosts import WebUrl


class WebhookChoice(Request):
    url: WebUrl = Field(description="An ntfy topic URL, which may contain `user:password@`")
    portal: WebUrl = Field(description="The portal's base URL, for links in notifications")


class StoredWebhook(Model):
    """`webhook.json`."""

    choice: WebhookChoice | None = None
    since: int = 0
    """The log's `seq` when the webhook was set. Only later events cause notifications."""


class Webhook(Model):
    """The topic URL grants read access, so responses contain only its host."""

    host: str | None = None
    portal: str | None = None
