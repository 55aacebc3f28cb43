"""Opens a changed PDF or image in a viewer. The file's name and content are untrusted."""

import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Literal

from gi.repository import GLib

from box.client import Client, ClientError
from box.formatting import format_size
from box.formatting.changes import get_viewable_media_type
from desktop.app.base_window import BaseWindow

type Side = Literal["before", "after"]

_MAX_FILE_BYTES = 10**9
# Viewers sniff the content, so the magic bytes must match the extension.
_MAGIC_PATTERNS = {
    "application/pdf": rb"%PDF-",
    "image/avif": rb"\0...ftypavi[fs]",
    "image/bmp": rb"BM....\0\0\0\0",
    "image/gif": rb"GIF8[79]a",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/webp": rb"RIFF....WEBP",
}


def open_file(window: BaseWindow, task_id: str, path: str, side: Side) -> None:
    media_type = get_viewable_media_type(path) or ""
    window.run_request(
        lambda: _download_copy(window.connection.client, task_id, path, side, media_type),
        lambda copy_path: window.launch_uri(copy_path.as_uri(), media_type),
        "Nothing Was Opened",
    )


def remove_copies() -> None:
    shutil.rmtree(_get_copy_directory(), ignore_errors=True)


def _get_copy_directory() -> Path:
    return Path(GLib.get_user_cache_dir(), "gurtos", "opened")


def _download_copy(client: Client, task_id: str, path: str, side: Side, media_type: str) -> Path:
    """Download `path` to a read-only file with a sanitized name in a new private directory."""
    stem, extension = os.path.splitext(os.path.basename(path))
    name = re.sub(r"[^\w -]", "_", stem)[:50] + extension.lower()
    with client.changed_file(task_id, path, side) as download:
        if (download.size or 0) > _MAX_FILE_BYTES:
            raise ClientError("too_large", f"It is larger than {format_size(_MAX_FILE_BYTES)}.")
        chunks = download.chunks()
        first_chunk = next(chunks, b"")
        if media_type not in _MAGIC_PATTERNS or not re.match(
            _MAGIC_PATTERNS[media_type], first_chunk, re.DOTALL
        ):
            message = f"Its name ends in {extension}, but it holds something else."
            raise ClientError("not_viewable", message)
        _get_copy_directory().mkdir(0o700, parents=True, exist_ok=True)
        copy_path = Path(tempfile.mkdtemp(dir=_get_copy_directory()), name)
        with copy_path.open("xb") as file:
            os.fchmod(file.fileno(), 0o400)
            file.write(first_chunk)
            file.writelines(chunks)
    return copy_path
