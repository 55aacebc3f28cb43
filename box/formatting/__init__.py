"""Formatting of money, sizes, times and paths, shared by the command, portal and desktop."""

import os
import re
import time
from collections.abc import Mapping
from datetime import datetime

from box.errors import Invalid

_DOLLARS_PATTERN = re.compile(r"(\d{0,9}|[1-9]\d{0,2}(?:,\d{3}){1,2})(?:[.,](\d{0,2}))?", re.ASCII)
_CENTS_PATTERN = re.compile(r"(\d{1,9}) ?(?:c|¢|cents?)", re.ASCII)
# Control characters, bidirectional and invisible marks, and surrogates for non-UTF-8 bytes.
_CONTROL_CHARACTERS = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff"
    r"\ud800-\udfff\U000e0000-\U000e007f]"
)


def parse_dollars(text: str) -> int:
    """Parse an amount such as "0.50", "$2" or "25c" into cents, or raise `Invalid`."""
    normalized = text.strip().lower()
    if cents := _CENTS_PATTERN.fullmatch(normalized):
        return int(cents[1])
    match = _DOLLARS_PATTERN.fullmatch(re.sub(r"^\$ ?| ?(\$|usd)$", "", normalized))
    if not match or not (match[1] or match[2]):
        raise Invalid("usage", f"{text!r} is not an amount in dollars, such as 0.50, 2 or '$2'.")
    return int(match[1].replace(",", "") or 0) * 100 + int((match[2] or "").ljust(2, "0"))


def parse_hosts(text: str) -> list[str]:
    return text.replace(",", " ").split()


def format_dollars(cents: float) -> str:
    return "<$0.01" if 0 < cents < 1 else f"${cents / 100:,.2f}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_size(size_bytes: float) -> str:
    for unit in ("B", "kB", "MB"):
        if size_bytes < 999.5:
            return f"{size_bytes:.0f} {unit}"
        size_bytes /= 1000
    return f"{size_bytes:,.1f} GB"


def format_age(timestamp: str | float) -> str:
    epoch_seconds = (
        datetime.fromisoformat(timestamp).timestamp() if isinstance(timestamp, str) else timestamp
    )
    seconds = int(time.time() - epoch_seconds)
    if seconds >= 7 * 86400:
        return time.strftime("%Y-%m-%d", time.localtime(epoch_seconds))
    for unit, unit_seconds in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= unit_seconds:
            return f"{seconds // unit_seconds}{unit} ago"
    return "just now"


def format_time(timestamp: str, pattern: str = "%H:%M:%S") -> str:
    return datetime.fromisoformat(timestamp).astimezone().strftime(pattern)


def format_target(workspace: str, roots: Mapping[str, str] | None) -> str:
    """Format a task's directories, or its workspace if `roots` is empty."""
    return (
        ", ".join(map(abbreviate_own_home, roots.values())) if roots else f"workspace {workspace}"
    )


def abbreviate_own_home(path: str) -> str:
    """Replace the current user's home directory in `path` with "~"."""
    return abbreviate_home(path, os.path.expanduser("~").rstrip("/"))


def abbreviate_home(path: str, home: str | None) -> str:
    return f"~{path[len(home) :]}" if home and f"{path}/".startswith(f"{home}/") else path


def escape_control_characters(text: str) -> str:
    """Escape control and invisible characters in `text`, except tabs and newlines."""
    return _CONTROL_CHARACTERS.sub(_escape_match, text.replace("\r\n", "\n"))


def escape_single_line(text: str) -> str:
    """Escape control characters, tabs and newlines too, so one name cannot appear to be two."""
    return _CONTROL_CHARACTERS.sub(_escape_match, text).replace("\t", "\\t").replace("\n", "\\n")


def _escape_match(match: re.Match[str]) -> str:
    """Return Python's escape sequence for the character, or for the byte that a surrogate holds."""
    is_byte = "\udc80" <= match[0] <= "\udcff"
    return f"\\x{ord(match[0]) & 0xFF:x}" if is_byte else ascii(match[0])[1:-1]
