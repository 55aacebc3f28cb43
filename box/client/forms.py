"""Streaming encoder for `multipart/form-data` request bodies."""

import os
from collections.abc import Iterable, Iterator
from urllib.parse import quote

type Files = Iterable[tuple[str, Iterable[bytes]]]
"""(path, content chunks) for each file."""


def encode_form(files: Files, **fields: str) -> tuple[str, Iterator[bytes]]:
    """Return (content type, body chunks). `fields` are encoded before `files`."""
    boundary = os.urandom(16).hex().encode()
    part_prefix = b"--%s\r\nContent-Disposition: form-data; name=" % boundary

    def generate_body() -> Iterator[bytes]:
        for name, value in fields.items():
            yield part_prefix + os.fsencode(f"{name}\r\n\r\n{value}\r\n")
        for path, chunks in files:
            escaped = quote(os.fsencode(path), safe="").encode()
            yield part_prefix + b"file; filename*=UTF-8''%s\r\n\r\n" % escaped
            yield from chunks
            yield b"\r\n"
        yield b"--%s--\r\n" % boundary

    return f"multipart/form-data; boundary={boundary.decode()}", generate_body()
