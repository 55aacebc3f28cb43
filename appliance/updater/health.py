"""Health checks that a new version must pass on its first boot."""

import time
from contextlib import suppress
from pathlib import Path

from appliance.commands import run_command
from appliance.errors import ApplianceError
from appliance.machine import is_server
from box.client import Client, ClientError, Local

_SYSFS_NET = Path("/sys/class/net")
# A new version first rebuilds the log's index, which can take minutes.
_SERVICE_TIMEOUT_SECONDS = 600
_MAX_RESTARTS = 3
_DEVICE_TIMEOUT_SECONDS = 30
_LOGIN_SCREEN_TIMEOUT_SECONDS = 300
# A gnome-shell that cannot render exits well within this time.
_MIN_SHELL_AGE_SECONDS = 20


def list_network_device_ids(*, only_up: bool) -> list[str]:
    """Return each interface's MAC address and sysfs path, since a new kernel can change either."""
    interfaces = [
        interface for interface in _SYSFS_NET.iterdir() if (interface / "device").exists()
    ]
    if not is_server():
        # A USB dock or tethered phone may be disconnected before the reboot.
        interfaces = [
            interface
            for interface in interfaces
            if "/usb" not in str((interface / "device").resolve())
        ]
    return [
        identifier
        for interface in interfaces
        if not only_up or (interface / "operstate").read_text().strip() in ("up", "unknown")
        for identifier in (
            (interface / "address").read_text().strip(),
            str((interface / "device").resolve()),
        )
    ]


def find_health_error(expected_device_ids: list[str]) -> str | None:
    if not _wait_for_service():
        return "its box service did not start"
    if not (is_server() or _wait_for_login_screen()):
        return "its login screen did not appear"
    deadline = time.monotonic() + _DEVICE_TIMEOUT_SECONDS
    while expected_device_ids and not set(expected_device_ids) & set(
        list_network_device_ids(only_up=False)
    ):
        if time.monotonic() > deadline:
            return "it did not find the network device"
        time.sleep(1)
    return None


def _wait_for_login_screen() -> bool:
    """Return whether seat0 runs a stable gnome-shell: the login screen or a user's session."""
    deadline = time.monotonic() + _LOGIN_SCREEN_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(ApplianceError):
            session = run_command(
                "loginctl", "show-seat", "--value", "-pActiveSession", "seat0"
            ).strip()
            user = run_command("loginctl", "show-session", "--value", "-pUser", session).strip()
            run_command(
                "pgrep", f"--uid={user}", f"--older={_MIN_SHELL_AGE_SECONDS}", "-x", "gnome-shell"
            )
            return True
        time.sleep(2)
    return False


def _wait_for_service() -> bool:
    client, deadline = Client(Local(), timeout=30), time.monotonic() + _SERVICE_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        try:
            return bool(client.call("GET", "/api/health")["ok"])
        except ClientError:
            if (
                int(run_command("systemctl", "show", "--value", "-pNRestarts", "box"))
                >= _MAX_RESTARTS
            ):
                break
            time.sleep(2)
    return False
