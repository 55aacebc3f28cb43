"""The typed API client, used by the `box` command and the desktop."""

from box.client.client import Client
from box.client.endpoints import Local, Remote
from box.client.errors import ClientError, Refused, Unreachable, Untrusted, Unusable
from box.client.stream import EventStream

__all__ = [
    "Client",
    "ClientError",
    "EventStream",
    "Local",
    "Refused",
    "Remote",
    "Unreachable",
    "Untrusted",
    "Unusable",
]
