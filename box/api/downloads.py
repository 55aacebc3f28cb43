"""File responses, with headers that prevent a browser from running them in the box's origin."""

import asyncio
import os
from collections.abc import AsyncIterable, AsyncIterator
from typing import BinaryIO
from urllib.parse import quote

from aiohttp import web

OCTET_STREAM = "application/octet-stream"


async def send_file(
    request: web.Request, file: BinaryIO, path: str, media_type: str = OCTET_STREAM
) -> web.StreamResponse:
    """Send and close `file`. Another `media_type` is shown inline, so it must not run scripts."""

    async def read_chunks() -> AsyncIterator[bytes]:
        while chunk := await asyncio.to_thread(file.read, 1 << 20):
            yield chunk

    with file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        return await send_chunks(request, read_chunks(), path, size, media_type)


async def send_chunks(
    request: web.Request,
    chunks: AsyncIterable[bytes],
    path: str,
    size: int | None = None,
    media_type: str = OCTET_STREAM,
) -> web.StreamResponse:
    name = quote(os.path.basename(path), safe="", errors="replace")
    disposition, policy = "attachment", "sandbox; default-src 'none'"
    if media_type != OCTET_STREAM:
        # The browser lays out its own image viewer with inline styles.
        disposition, policy = "inline", f"{policy}; style-src 'unsafe-inline'"
    response = web.StreamResponse(
        headers={
            "Content-Type": media_type,
            "Content-Disposition": f"{disposition}; filename*=UTF-8''{name}",
            "Content-Security-Policy": policy,
        }
    )
    response.content_length = size
    await response.prepare(request)
    async for chunk in chunks:
        await response.write(chunk)
    return response
