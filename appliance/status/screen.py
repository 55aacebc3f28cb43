"""Formats the status screen for 80 columns by 24 lines."""

import textwrap
from itertools import zip_longest

from appliance.qr import render_qr_code
from appliance.status.monitor import SystemStatus

PORT = 7700
_COLUMNS = 79
_MAX_ADDRESSES = 2
_TEXT_COLUMNS = 38
_NO_ADDRESS = "No network address yet. Is a cable plugged in?"


def render_status(status: SystemStatus) -> list[str]:
    portal_urls = [f"https://{address}:{PORT}" for address in status.addresses[:_MAX_ADDRESSES]]
    title = "   ".join(filter(None, [status.system, status.hostname, status.name]))
    heading = [f"Portal  {url}" for url in portal_urls] or [_NO_ADDRESS]
    lines = [title[:_COLUMNS], *heading, ""]
    if status.fingerprint is None:
        return [
            *lines,
            "Waiting for the box service.",
            *textwrap.wrap(status.notice or "", _COLUMNS),
        ]
    text = [
        *_format_pairing_instructions(status.code),
        "",
        "Certificate (SHA-256)",
        *(f"  {part}" for part in textwrap.wrap(status.fingerprint, 24)),
        "",
        *textwrap.wrap(status.notice or "", _TEXT_COLUMNS - 2, max_lines=6),
    ]
    qr = (
        render_qr_code(f"{portal_urls[0]}/pair#{status.code}")
        if portal_urls and status.code
        else []
    )
    rows = zip_longest(text, qr, fillvalue="")
    return lines + [f"{left:<{_TEXT_COLUMNS}}{right}".rstrip() for left, right in rows]


def _format_pairing_instructions(code: str | None) -> list[str]:
    if code is None:
        return ["Press Enter to pair a device", "as this box's owner."]
    return [f"Pairing code  {code}", "", "Type it in the portal, or scan it,", "to own this box."]
