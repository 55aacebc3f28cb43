"""Static files, served under a path that contains a hash of their contents."""

import hashlib
from functools import cache
from pathlib import Path

MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@cache
def load_assets() -> dict[str, bytes]:
    """Blocks."""
    files = sorted(Path(__file__).with_name("static").iterdir())
    return {file.name: file.read_bytes() for file in files if file.suffix in MEDIA_TYPES}


@cache
def get_assets_version() -> str:
    """Blocks."""
    return hashlib.sha256(b"".join(load_assets().values())).hexdigest()[:12]
