"""The default hostname: `gurt-` and the first 6 hex digits of the public key's SHA-256."""

import hashlib
import re
from pathlib import Path

from box.linux.fs.durability import write_atomically


def derive_hostname(public_key: bytes) -> str:
    return f"gurt-{hashlib.sha256(public_key).hexdigest()[:6]}"


def update_hostname_file(file: Path, public_key: bytes) -> str | None:
    """Write the derived hostname to `file` and return it, or None if `file` has a custom one."""
    hostname = derive_hostname(public_key)
    stored_hostname = file.read_text(errors="replace").strip() if file.exists() else ""
    # GNOME Settings writes `localhost` for a device name without a Latin letter or digit.
    if stored_hostname and not re.fullmatch("gurt-[0-9a-f]{6}|localhost", stored_hostname):
        return None
    if stored_hostname != hostname:
        write_atomically(file, f"{hostname}\n".encode(), 0o644)
    return hostname
