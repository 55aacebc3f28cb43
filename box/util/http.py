"""Server setup that the API, the broker and the proxy share."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any, cast

from aiohttp import web
from aiohttp.http import HttpRequestParser
from aiohttp.http_exceptions import InvalidURLError

# A task's malformed requests are not the service's faults, and must not fill its log.
_disabled_logger = logging.getLogger(__name__)
_disabled_logger.disabled = True


def create_quiet_server(
    handle: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]], **options: Any
) -> web.Server:
    return _UrlValidatingServer(handle, access_log=None, logger=_disabled_logger, **options)


def add_url_validation(protocol: web.RequestHandler) -> web.RequestHandler:
    """Make the connection `protocol` respond with a 400 to a malformed request target.

    aiohttp 3.14.5 disconnects on `http://[::1]@` and never responds to `http://xn--a`. Both fail
    before any middleware runs, and aiohttp has no option for the parser.
    """
    protocol._parser = cast(HttpRequestParser, _UrlValidatingParser(protocol._parser))
    return protocol


class _UrlValidatingServer(web.Server):
    def __call__(self) -> web.RequestHandler:
        return add_url_validation(super().__call__())


class _UrlValidatingParser:
    def __init__(self, parser: Any) -> None:
        self._parser = parser

    def __getattr__(self, name: str) -> Any:
        return getattr(self._parser, name)

    def feed_data(self, data: bytes) -> Any:
        try:
            messages, is_upgraded, tail = self._parser.feed_data(data)
            for message, _ in messages:
                _ = message.url.host
        except IndexError, ValueError:
            raise InvalidURLError("The request target is not a valid URL.") from None
        return messages, is_upgraded, tail
