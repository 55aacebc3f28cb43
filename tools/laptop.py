"""The VM configuration for GurtOS Personal: more memory, a pointer and a display."""

import secrets
import subprocess
from dataclasses import replace

from tools.guest import Guest
from tools.qemu import Machine, MachineConfig

_FIRST_VNC_PORT = 5900


def create_laptop_config(width: int, height: int) -> MachineConfig:
    return MachineConfig(
        extra_options=[
            ("-m", "4G"),
            ("-smp", "2"),
            ("-global", f"VGA.xres={width}"),
            ("-global", f"VGA.yres={height}"),
            ("-device", "virtio-tablet-pci"),
        ]
    )


def add_vnc(setup: MachineConfig, port: int) -> MachineConfig:
    """Add a VNC server on loopback, which rejects all clients until `set_vnc_password`."""
    vnc = ("-vnc", f"127.0.0.1:{port - _FIRST_VNC_PORT},password=on")
    return replace(setup, extra_options=[*setup.extra_options, vnc])


def set_vnc_password(machine: Machine) -> str:
    password = secrets.token_urlsafe(6)  # VNC reads 8 characters
    machine.send_qmp("change-vnc-password", password=password)
    return password


def shut_down(guest: Guest) -> None:
    """Power off over SSH, because GNOME suspends on the ACPI power button."""
    # The connection may end before the command does.
    poweroff = guest.build_ssh_command("systemctl poweroff --check-inhibitors=no")
    subprocess.run(poweroff, input=b"", capture_output=True)
    guest.machine.wait_for_exit()
