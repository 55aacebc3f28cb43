"""The multipart form of a workspace upload."""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from aiohttp import BodyPartReader, web
from aiohttp.http_exceptions import HttpProcessingError

from box.errors import Invalid
from box.models.base import validate_request
from box.models.workspaces import PathQuery
from box.tasks.uploads import Files

CHUNK_BYTES = 1 << 20
_ESCAPED_NAME = re.compile(r";\s*filename\*=utf-8''([^;\s]+)", re.IGNORECASE)
_QUOTED_NAME = re.compile(r';\s*filename="((?:\\.|[^"\\])*)"\s*(?:;|$)', re.IGNORECASE)


async def iter_form_files(request: web.Request, directory: str) -> Files:
    async def read_chunks(part: BodyPartReader) -> AsyncIterator[bytes]:
        with _translate_form_errors():
            while not part.at_eof():
                yield await part.read_chunk(CHUNK_BYTES)

    if request.content_type != "multipart/form-data":
        raise Invalid("not_a_form", "Send a form, as `curl -F file=@NAME` does.")
    with _translate_form_errors():
        async for part in await request.multipart():
            if isinstance(part, BodyPartReader) and (name := _parse_filename(part)):
                yield (
                    validate_request({"path": f"{directory}/{name}"}, PathQuery).path,
                    read_chunks(part),
                )


def _parse_filename(part: BodyPartReader) -> str | None:
    """aiohttp finds no filename if it contains two semicolons or escapes that are not UTF-8."""
    header = part.headers.get("Content-Disposition", "")
    if match := _ESCAPED_NAME.search(header):
        return unquote(match[1], errors="surrogateescape")
    if "filename*" not in header and (match := _QUOTED_NAME.search(header)):
        return re.sub(r"\\(.)", r"\1", match[1])
    return part.filename


@contextmanager
def _translate_form_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, AssertionError, RuntimeError, HttpProcessingError) as error:
        raise Invalid("bad_form", f"The form is malformed or truncated: {error}") from error
