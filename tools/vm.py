"""Installs an edition's debug build on a virtual disk, once, and boots it."""

import argparse
import fcntl
import json
import os
import shlex
import shutil
import signal
import time
from contextlib import suppress
from dataclasses import replace

from tools.cache import CHECKOUT
from tools.commands import ToolError, exit_on_failure, print_status, run
from tools.guest import Guest, boot_guest, find_free_port, install_unattended
from tools.image import EDITIONS, Image
from tools.iso import build_iso
from tools.laptop import add_vnc, create_laptop_config, set_vnc_password, shut_down
from tools.qemu import MachineConfig, can_use_kvm

HOME = CHECKOUT / ".vm"
VNC_PORT = 5900


def install_once(edition: str) -> None:
    directory = HOME / edition
    if directory.exists():
        print_status(f"Using the disk in {directory}. Delete that directory to reinstall.")
        return
    iso = build_iso(Image(edition, debug=True))
    print_status(f"Installing it on a virtual disk in {directory}")
    # Rename only after success, so that an interrupted installation is never booted.
    partial = directory.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(mode=0o700)
    install_unattended(partial, iso)
    partial.rename(directory)


def show_portal(guest: Guest) -> None:
    if run(guest.build_ssh_command("systemctl is-active box.service || true")).strip() != "active":
        print_status("Its box service has not started. In a shell, `journalctl -u box` says why.")
        return
    pairing = json.loads(run(guest.build_ssh_command("box pair --owner --json")))
    print_status(f"  Portal        https://127.0.0.1:{guest.api_port}/pair#{pairing['code']}")
    print_status(f"  Pairing code  {pairing['code']} (works once, for ten minutes)")
    print_status(f"  Certificate   {pairing['fingerprint']}\n")
    print_status("The browser will warn of that certificate, since the box made it itself.")
    print_status(
        "In a shell, `box pair --owner` makes a new code, and `box --help` lists the rest."
    )


def show_screen(guest: Guest, port: int) -> None:
    print_status(f"  Screen    vnc://127.0.0.1:{port}")
    print_status(f"  Password  {set_vnc_password(guest.machine)}\n")
    print_status("Open it in a VNC viewer, such as GNOME Connections or TigerVNC.")
    print_status(f"With the phone switch on, its portal is at https://127.0.0.1:{guest.api_port}/")


def show_connection_details(guest: Guest, online: bool, vnc_port: int | None) -> None:
    print_status(f"\n{run(guest.build_ssh_command('hostname')).strip()} is running.\n")
    if vnc_port:
        show_screen(guest, vnc_port)
    else:
        show_portal(guest)
    print_status("For a shell, in another terminal:\n")
    sudo = ["sudo"] if "SUDO_USER" in os.environ else []
    print_status(f"  {shlex.join([*sudo, *guest.build_ssh_command()])}\n")
    if not online:
        print_status("It cannot reach the network; `--online` lets it.")
    print_status("Press Ctrl-C to shut it down.")


def run_until_interrupted(edition: str, online: bool) -> None:
    print_status("Booting" if can_use_kvm() else "Booting, which takes a minute or two without KVM")
    vnc_port = find_free_port(VNC_PORT) if edition == "personal" else None
    setup = add_vnc(create_laptop_config(1440, 900), vnc_port) if vnc_port else MachineConfig()
    with boot_guest(HOME / edition, replace(setup, online=online)) as guest:
        with suppress(KeyboardInterrupt):
            show_connection_details(guest, online, vnc_port)
            while guest.machine.running:
                time.sleep(0.5)
        # One Ctrl-C can arrive again through `sudo` or `just`.
        for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(signal_number, signal.SIG_IGN)
        if guest.machine.running:
            with suppress(OSError):
                print_status("\nShutting down")
            shut_down(guest) if vnc_port else guest.machine.shut_down()


def main() -> None:
    parser = argparse.ArgumentParser(prog="./just vm", description=__doc__)
    parser.add_argument("edition", nargs="?", default="server", type=str.lower, choices=EDITIONS)
    parser.add_argument("--online", action="store_true", help="let the VM reach the network")
    arguments = parser.parse_args()
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, signal.default_int_handler)
    HOME.mkdir(exist_ok=True)
    with (HOME / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ToolError("This checkout's VM is already running in another terminal.") from None
        install_once(arguments.edition)
        run_until_interrupted(arguments.edition, arguments.online)


if __name__ == "__main__":
    exit_on_failure(main)
