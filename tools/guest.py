"""Installs and boots GurtOS in a VM, and connects to the debug build over SSH."""

import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from appliance.encryption.recovery import generate_recovery_key
from appliance.installer.seed import CREDENTIAL
from tools.commands import ToolError, get_last_lines, run
from tools.qemu import Machine, MachineConfig, create_machine, run_machine

RECOVERY_KEY = "recovery-key"
SSH_HOST = "gurtos"
SSH_PORT = 22
API_PORT = 7700
KEY_PROMPT = "Passphrase or recovery key:"
STATUS_SCREEN = r"GurtOS \w+ [\d.]+ +(?:gurt-|on )"


def install_unattended(directory: Path, iso: Path) -> None:
    """Install `iso` on a new VM with Secure Boot and a TPM.

    Save the recovery key in `directory`.
    """
    create_machine(directory)
    (directory / RECOVERY_KEY).write_text(key := generate_recovery_key())
    seed = f"DISK=/dev/vda\nENCRYPTION=tpm\nRECOVERY_KEY={key}\n"
    install_seeded(directory, MachineConfig(iso=iso), seed)


def install_seeded(directory: Path, setup: MachineConfig, seed: str) -> None:
    setup = replace(setup, credentials={CREDENTIAL: seed}, exit_on_reboot=True)
    with run_machine(directory, setup) as machine:
        machine.wait_for_console("GurtOS is installed|Not installed: .*\n")
        if "Not installed" in machine.console:
            raise ToolError(get_last_lines(machine.console))
        machine.wait_for_exit()


def find_free_port(preferred: int) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", preferred))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Guest:
    def __init__(self, machine: Machine, api_port: int) -> None:
        self.machine = machine
        self.api_port = api_port
        self.ssh_config = machine.directory / "ssh_config"

    def build_ssh_command(self, *command: str) -> list[str]:
        return ["ssh", "-F", str(self.ssh_config), SSH_HOST, *command]

    def is_ssh_ready(self) -> bool:
        return (
            subprocess.run(
                self.build_ssh_command("true"), input=b"", capture_output=True
            ).returncode
            == 0
        )

    def wait_until_booted(self) -> None:
        # Polling SSH earlier would slow the boot down.
        self.machine.wait_for_console(STATUS_SCREEN)
        self.machine.wait_for_condition("SSH was reachable", self.is_ssh_ready)
        # Ignore failed units, so that they can be debugged over SSH.
        run(self.build_ssh_command("timeout 300 systemctl is-system-running --wait || true"))


@contextmanager
def boot_guest(directory: Path, setup: MachineConfig, keys: Sequence[str] = ()) -> Iterator[Guest]:
    """Boot the VM in `directory`. Each of `keys` is typed at one disk unlock prompt."""
    ports = {SSH_PORT: find_free_port(2222), API_PORT: find_free_port(API_PORT)}
    credentials = {"ssh.authorized_keys.root": _prepare_ssh(directory, ports[SSH_PORT])}
    credentials |= setup.credentials
    with run_machine(directory, replace(setup, ports=ports, credentials=credentials)) as machine:
        guest = Guest(machine, ports[API_PORT])
        offset = 0
        for key in keys:
            machine.wait_for_console(KEY_PROMPT, after=offset)
            offset = len(machine.console)
            machine.type_line(key)
        if setup.snapshot:
            machine.wait_for_condition("SSH was reachable", guest.is_ssh_ready)
        else:
            guest.wait_until_booted()
        yield guest


def _prepare_ssh(directory: Path, port: int) -> str:
    """Write the SSH client configuration, and return this VM's public client key."""
    key = directory / "ssh_key"
    if not key.exists():
        run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", SSH_HOST, "-f", key])
    # The host key changes after a reset, or with an older snapshot.
    (directory / "known_hosts").unlink(missing_ok=True)
    escaped = str(directory).replace("%", "%%")
    settings = {
        "HostName": "127.0.0.1",
        "Port": port,
        "User": "root",
        "IdentityFile": f'"{escaped}/ssh_key"',
        "IdentitiesOnly": "yes",
        "BatchMode": "yes",
        "HostKeyAlias": SSH_HOST,
        "UserKnownHostsFile": f'"{escaped}/known_hosts"',
        "StrictHostKeyChecking": "accept-new",
        "LogLevel": "ERROR",
        "ConnectTimeout": 60,
        # The default takes seconds under emulation.
        "KexAlgorithms": "curve25519-sha256",
    }
    lines = [f"Host {SSH_HOST}", *(f"    {name} {value}" for name, value in settings.items())]
    (directory / "ssh_config").write_text("\n".join(lines) + "\n")
    return key.with_suffix(".pub").read_text()
