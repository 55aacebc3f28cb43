"""The multipart form of a restore. The passphrase is in the body, so it is never logged."""

import asyncio
from collections.abc import Awaitable, Iterator

from aiohttp import BodyPartReader, MultipartReader, web
from aiohttp.http import HttpProcessingError

from box.errors import Invalid
from box.models.backup import MAX_PASSPHRASE_LENGTH, normalize_passphrase

_CHUNK_BYTES = 1 << 20
_READ_TIMEOUT_SECONDS = 120
_USAGE = "Send a form with `passphrase` and then `file`: curl -F 'passphrase=<FILE' -F file=@BACKUP"


async def read_restore_form(request: web.Request) -> tuple[str, Iterator[bytes]]:
    """Return the passphrase and the file's chunks, which must be read on another thread."""
    if request.content_type != "multipart/form-data":
        raise Invalid("invalid_request", _USAGE)
    form, loop = await _read_with_timeout(request.multipart()), asyncio.get_running_loop()
    field, data = await _read_next_part(form, "passphrase"), b""
    while not field.at_eof():
        data += await _read_with_timeout(field.read_chunk())
        if len(data) > 4 * MAX_PASSPHRASE_LENGTH:
            raise Invalid(
                "invalid_request", f"A passphrase has up to {MAX_PASSPHRASE_LENGTH} characters."
            )
    try:
        passphrase = normalize_passphrase(data.decode())
    except UnicodeDecodeError:
        raise Invalid("invalid_request", "`passphrase` is not UTF-8. Save it as UTF-8.") from None
    file = await _read_next_part(form, "file")

    async def read_chunk() -> bytes | None:
        if not file.at_eof():
            return await _read_with_timeout(file.read_chunk(_CHUNK_BYTES))
        # Closing a socket that has unread data would reset the connection.
        await _read_with_timeout(request.release())
        return None

    chunks = iter(lambda: asyncio.run_coroutine_threadsafe(read_chunk(), loop).result(), None)
    return passphrase, chunks


async def _read_next_part(form: MultipartReader, name: str) -> BodyPartReader:
    part = await _read_with_timeout(form.next())
    if not isinstance(part, BodyPartReader) or part.name != name:
        raise Invalid("invalid_request", _USAGE)
    return part


async def _read_with_timeout[T](operation: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(_READ_TIMEOUT_SECONDS):
            return await operation
    except TimeoutError:
        raise Invalid("slow_body", f"No data was received for {_READ_TIMEOUT_SECONDS} s.") from None
    except ValueError, AssertionError, RuntimeError, HttpProcessingError:
        raise Invalid("bad_body", f"The form is truncated or malformed. {_USAGE}") from None
