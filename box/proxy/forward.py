"""Forwarding plain HTTP requests to a host on the task's allowlist."""

from contextlib import suppress

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from box.proxy.client import UpstreamClient

_HOP_BY_HOP = {
    *("connection", "expect", "host", "keep-alive", "proxy-authenticate", "proxy-authorization"),
    *("proxy-connection", "te", "trailer", "transfer-encoding", "upgrade"),
}


async def forward_request(
    request: web.BaseRequest, url: URL, client: UpstreamClient
) -> web.StreamResponse:
    body = request.content if request.body_exists else None
    async with await client.send_request(
        request.method, url, _remove_hop_by_hop_headers(request.headers), body
    ) as upstream:
        response = web.StreamResponse(
            status=upstream.status, headers=_remove_hop_by_hop_headers(upstream.headers)
        )
        try:
            await response.prepare(request)
            async for chunk in upstream.content.iter_any():
                await response.write(chunk)
        except aiohttp.ClientError, OSError:
            abort_connection(request)
        return response


def abort_connection(request: web.BaseRequest) -> None:
    """Close the connection, so that a truncated response is not taken for a complete one."""
    if request.transport:
        with suppress(OSError):
            request.transport.close()


def _remove_hop_by_hop_headers(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    return CIMultiDict(pair for pair in headers.items() if pair[0].lower() not in _HOP_BY_HOP)
