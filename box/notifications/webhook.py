"""Sending one notification to an ntfy topic."""

import base64
from typing import NamedTuple
from urllib.parse import quote

import aiohttp

from box.errors import Conflict
from box.models.webhook import WebhookChoice

_TIMEOUT_SECONDS = 10


class Notification(NamedTuple):
    title: str
    text: str
    path: str
    """The portal page that the notification opens."""
    is_urgent: bool = False


class DeliveryError(Conflict):
    """The message never contains the webhook's URL, which is a secret."""

    def __init__(self, cause: str, *, is_permanent: bool = False) -> None:
        super().__init__("undelivered", f"The webhook {cause}.")
        self.is_permanent = is_permanent


async def send_notification(webhook: WebhookChoice, notification: Notification) -> None:
    title = base64.b64encode(notification.title.encode(errors="replace")).decode()
    headers = {
        "Title": f"=?UTF-8?B?{title}?=",
        "Click": quote(webhook.portal.rstrip("/") + notification.path, safe=":/[]%"),
        "Priority": "high" if notification.is_urgent else "default",
    }
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_TIMEOUT_SECONDS)) as session,
            session.post(
                webhook.url, data=notification.text, headers=headers, allow_redirects=False
            ) as response,
        ):
            status = response.status
    except TimeoutError:
        raise DeliveryError(f"did not respond within {_TIMEOUT_SECONDS} s") from None
    except aiohttp.ClientSSLError:
        raise DeliveryError("has a certificate that the box does not trust") from None
    except aiohttp.ClientError, ValueError:
        raise DeliveryError("could not be reached. Check its address") from None
    if status >= 300:
        raise DeliveryError(
            f"returned status {status}", is_permanent=status < 500 and status != 429
        )
