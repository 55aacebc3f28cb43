"""Reads an update feed: a directory on an untrusted web server, with signed files."""

import http.client
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from ssl import SSLError
from typing import BinaryIO

from yarl import URL

from appliance.errors import ApplianceError
from appliance.updater.release import (
    MAX_MANIFEST_BYTES,
    Release,
    get_feed_file_name,
    verify_release,
)
from box.store.updates import Origin

_SOCKET_TIMEOUT_SECONDS = 60
_NETWORK_ERRORS = (
    urllib.error.URLError,
    http.client.HTTPException,
    ConnectionError,
    TimeoutError,
    SSLError,
    ValueError,  # a malformed redirect or chunk
    OverflowError,
)


def fetch_latest_release(feed_url: str | None, origin: Origin) -> Release:
    with open_feed_file(feed_url, get_feed_file_name(origin.image)) as stream:
        return verify_release(stream.readline(MAX_MANIFEST_BYTES), origin)


@contextmanager
def open_feed_file(feed_url: str | None, file_name: str) -> Iterator[BinaryIO]:
    if feed_url is None:
        raise ApplianceError("This box has no update feed. Set one, or update from a file.")
    url = f"{feed_url.rstrip('/')}/{file_name}"
    try:
        # urllib encodes nothing itself, not even a space.
        with urllib.request.urlopen(str(URL(url)), timeout=_SOCKET_TIMEOUT_SECONDS) as response:
            yield response
    except urllib.error.HTTPError as error:
        error.close()
        raise ApplianceError(f"Could not fetch {url}: the server answered {error.code}.") from None
    except _NETWORK_ERRORS as error:
        raise ApplianceError(f"Could not fetch {url}: {getattr(error, 'reason', error)}.") from None
