"""Commands that pair devices and connect to a remote box."""

import os
import socket

from box import formatting
from box.cli import prompts, terminal, views
from box.cli.command import CommandContext, CommandRegistry, declare_argument, declare_flag
from box.cli.resolvers import matches_prefix, select_unique_id
from box.cli.text import Line, bold, dim, format_paragraph, format_table, green, red, yellow
from box.client import Client, ClientError, Remote, login, models
from box.formatting.access import NO_NETWORK

_REVOKE_TIMEOUT_SECONDS = 10

commands = CommandRegistry()


@commands.register_command(
    "pair", declare_flag("--owner", help="give the device the owner's permissions")
)
def start_pairing(context: CommandContext, owner: bool) -> None:
    """Create a pairing code for a phone or another computer."""
    code = context.client.start_pairing(owner=owner)
    permissions = "do all that the owner can" if owner else "use workspaces, but not your folders"
    location = "On the other computer" if code.address else "In another account here"
    minutes = formatting.format_count(round(code.expires_in / 60), "minute")
    lines: list[Line] = [
        [dim("Code       "), bold(code.code)],
        *views.format_field("Works", [f"once, for {minutes}"]),
        *views.format_field("Device may", [permissions]),
        [],
        *([] if code.address else format_paragraph(NO_NETWORK, style=yellow)),
        [dim(f"{location}, run: "), f"box connect {code.address or 'localhost:7700'}"],
        [dim("It must show this certificate:")],
        *_format_fingerprint(code.fingerprint),
    ]
    context.print_result(code, lines)


@commands.register_command("devices")
def list_devices(context: CommandContext) -> None:
    """List paired devices, or revoke one."""
    devices = context.client.devices()
    lines = format_table(
        ["ID", "NAME", "ACCESS", "PAIRED"],
        map(_format_device_row, devices),
        terminal.get_column_count(),
        ["NAME"],
    )
    context.print_result(
        devices, lines if devices else [[dim("No device is paired. `box pair` adds one.")]]
    )


def _format_device_row(device: models.access.Device) -> Line:
    access = red("revoked") if device.revoked else "owner" if device.owner else "workspaces"
    return [dim(device.id), device.name, access, dim(formatting.format_age(device.paired_at))]


def _get_active_devices(context: CommandContext, arguments: object = None) -> dict[str, str]:
    return {device.id: device.name for device in context.client.devices() if not device.revoked}


@commands.register_command(
    "devices revoke",
    declare_argument(
        "device", metavar="DEVICE", completer=_get_active_devices, help="its id or name"
    ),
)
def revoke_device(context: CommandContext, device: str) -> None:
    """Revoke a device's access immediately."""
    candidates = {
        device_id: name
        for device_id, name in _get_active_devices(context).items()
        if matches_prefix(device_id, device) or name.casefold() == device.strip().casefold()
    }
    revoked = context.client.revoke(select_unique_id("device", device, candidates, "box devices"))
    context.print_result(revoked, [[green("✓ Revoked "), revoked.name]])


@commands.register_command(
    "connect",
    declare_argument("address", metavar="ADDRESS", help="such as 192.168.1.20; default port: 7700"),
    declare_argument(
        "--fingerprint",
        help="the certificate fingerprint from `box pair`; default: show it and ask",
    ),
    declare_argument("--name", help="this computer's device name; default: its hostname"),
)
def connect_remote(
    context: CommandContext, address: str, fingerprint: str | None, name: str | None
) -> None:
    """Pair with a remote box, and send later commands to it.

    The code from `box pair` on that box is read from a prompt or standard input.
    """
    remote = Remote(address, fingerprint)
    if not fingerprint and (presented := remote.fetch_fingerprint()):
        terminal.print_stderr(
            [f"{remote} shows this certificate:"], *_format_fingerprint(presented)
        )
        prompts.require_confirmation(
            "Does the box itself show the same?", "Pass it with --fingerprint."
        )
        remote = Remote(address, presented)
    client = Client(remote)
    health = client.health()
    paired = client.pair(prompts.read_secret("Pairing code"), name or socket.gethostname())
    login.save_login(Remote(address, remote.fingerprint, paired.token))
    role = "the owner" if paired.device.owner else "a device, for workspace tasks"
    lines: list[Line] = [
        [green("✓ Connected "), f"to {health.id} as {role}."],
        [dim("Commands now go there. --local skips it once, and `box disconnect` forgets it.")],
    ]
    context.print_result(paired.device, lines)
    for variable in filter(os.environ.get, ("BOX_URL", "BOX_HOME")):
        terminal.print_stderr(
            [yellow(f"{variable} is set, and wins over this login until you unset it.")]
        )


@commands.register_command("disconnect")
def disconnect_remote(context: CommandContext) -> None:
    """Revoke the token for the remote box, and use the local box again."""
    error = _revoke_saved_token()
    was_connected = login.delete_login()
    lines: list[Line] = [["No other box was connected."]]
    if was_connected:
        lines = [["Forgot the login." if error else "Revoked the token and forgot the login."]]
    context.print_result(
        {"disconnected": was_connected, "revoked": was_connected and not error}, lines
    )
    if error:
        warning = f"The token may still be valid: run `box devices revoke` on that box. {error}"
        terminal.print_stderr(*format_paragraph(warning, style=yellow))


def _revoke_saved_token() -> ClientError | None:
    """Return the error, if any. A box that no longer exists must not prevent a disconnect."""
    try:
        if remote := login.read_login():
            Client(remote, timeout=_REVOKE_TIMEOUT_SECONDS).revoke_own_token()
    except ClientError as error:
        return None if error.code == "bad_token" else error
    return None


def _format_fingerprint(fingerprint: str) -> list[Line]:
    """Split `fingerprint` into two lines, which fit a terminal and are easier to compare."""
    half = len(fingerprint) // 2 + 1
    return [["  ", fingerprint[:half]], ["  ", fingerprint[half:]]]
