"""Collects the status screen's data. To save memory, it imports none of the API's models."""

import json
import os
import platform
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from appliance.machine import NOTICE_FILE
from box.client import Client, ClientError, Local, Refused
from box.client.transport import Exchange
from box.store.layout import Home

_TIMEOUT_SECONDS = 20
# A code is replaced this long before it expires, which leaves time to enter it.
_EXPIRY_MARGIN_SECONDS = 120


class SystemStatus(NamedTuple):
    system: str
    hostname: str
    addresses: list[str]
    name: str | None = None
    fingerprint: str | None = None
    """None while the box service is unavailable."""
    code: str | None = None
    notice: str | None = None


class StatusMonitor:
    """Provides a pairing code until the box has an owner, and afterwards only on request."""

    def __init__(self, endpoint: Local | None = None, *, is_encrypted: bool = False) -> None:
        self._is_encrypted = is_encrypted
        self._endpoint = endpoint or Local()
        self._client = Client(self._endpoint, timeout=_TIMEOUT_SECONDS)
        self._code: str | None = None
        self._code_deadline = 0.0
        self._code_state: object = None

    def get_status(self, *, request_code: bool = False) -> SystemStatus:
        system = platform.freedesktop_os_release()["PRETTY_NAME"]
        status = SystemStatus(system, socket.gethostname(), _list_addresses())
        try:
            return status._replace(
                name=self._client.call("GET", "/api/settings")["name"],
                fingerprint=self._client.call("GET", "/api/tls")["fingerprint"],
                code=self._get_pairing_code(request_code),
                notice=self._get_update_summary(),
            )
        except ClientError, OSError:
            return status._replace(notice=self._read_failure_notice())

    def _read_failure_notice(self) -> str | None:
        for file in (NOTICE_FILE, Home(Path(self._endpoint.home).resolve()).startup_error_file):
            with suppress(FileNotFoundError):
                return file.read_text(errors="replace")
        return None

    def _get_update_summary(self) -> Any:
        try:
            return self._client.call("GET", "/api/update")["summary"]
        except Refused as error:
            return str(error)

    def _get_pairing_code(self, request_code: bool) -> str | None:
        devices = self._client.call("GET", "/api/devices")
        # A new device may have consumed the code, and a service restart invalidates it.
        state = len(devices), os.stat(os.path.join(self._endpoint.home, "api.sock")).st_mtime_ns
        if state != self._code_state or time.monotonic() > self._code_deadline:
            self._code = None
        # An encrypted box stays claimed even if all owner devices are revoked: it may be stolen.
        is_claimed = any(d["owner"] and (self._is_encrypted or not d["revoked"]) for d in devices)
        if self._code is None and (request_code or not is_claimed):
            pairing = self._start_pairing()
            self._code, self._code_state = pairing["code"], state
            self._code_deadline = time.monotonic() + pairing["expiresIn"] - _EXPIRY_MARGIN_SECONDS
        return self._code

    def _start_pairing(self) -> Any:
        with Exchange(self._endpoint, _TIMEOUT_SECONDS) as exchange:
            exchange.send("POST", "/api/pair/start", {}, b'{"owner": true}')
            return exchange.json()


def _list_addresses() -> list[str]:
    """Return the global addresses formatted as URL hosts, IPv4 first."""
    # `ip` does not escape control characters in interface names and labels.
    ip_json = os.fsdecode(subprocess.check_output(["ip", "-json", "address"]))
    links = json.loads(ip_json, strict=False)
    global_addresses = [
        entry for link in links for entry in link["addr_info"] if entry["scope"] == "global"
    ]
    stable_addresses = [entry["local"] for entry in global_addresses if not entry.get("temporary")]
    return [a for a in stable_addresses if ":" not in a] + [
        f"[{a}]" for a in stable_addresses if ":" in a
    ]
