"""A QEMU VM whose disk, firmware variables and logs are files in one directory."""

import base64
import json
import os
import re
import shutil
import signal
import socket
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tools.commands import ToolError, get_last_lines, run
from tools.firmware import FIRMWARE, SecureBoot, reset_firmware
from tools.scratch.box import wait_until
from tools.toolstree import wrap_in_tools_tree

# Software emulation on a loaded host is slow.
TIMEOUT_SECONDS = 480
HOST_ADDRESS = "10.0.2.100"
# One PCR bank, as on most PCs: the firmware hashes the UKI per bank. swtpm exits with QEMU.
_TPM_WRAPPER_SCRIPT = """
[ -d tpm ] || { mkdir tpm && swtpm_setup --tpm2 --tpmstate tpm --pcr-banks sha256 >&2; }
swtpm socket --tpm2 --tpmstate "dir=$PWD/tpm" --ctrl type=unixio,path=/run/tpm \\
    --pid "file=$PWD/swtpm.pid" --daemon --terminate </dev/null >&2 && exec "$0" "$@"
"""
DISK_DEVICES = {
    "virtio": "virtio-blk-pci,addr=0x10",
    "sata": "ide-hd,bus=ide.1",
    "nvme": "nvme,serial=gurtos,addr=0x10",
    # Linux ignores a SAS device without a world wide name.
    "sas": "scsi-hd,bus=sas.0,wwn=0x5000000000000001",
}
_DISK_CONTROLLERS = {"sas": [("-device", "mptsas1068,id=sas,addr=0x10")]}


@dataclass(frozen=True)
class MachineConfig:
    """The devices and options of one VM run."""

    iso: Path | None = None
    iso_on_usb: bool = False
    # If false, the firmware's boot order applies.
    boot_iso: bool = True
    # Raw images in the VM's directory, attached after /dev/vda.
    extra_disks: Sequence[str] = ()
    credentials: Mapping[str, str] = field(default_factory=dict)
    # Maps guest ports to ports on the host's loopback.
    ports: Mapping[int, int] = field(default_factory=dict)
    # The one port on the host's loopback that the guest can reach, at HOST_ADDRESS.
    host_port: int | None = None
    online: bool = False
    tpm: bool = True
    disk_bus: str = "virtio"
    cable_plugged: bool = True
    # The real-time clock at power-on, as 2026-01-31.
    clock: str = "utc"
    exit_on_reboot: bool = False
    snapshot: str | None = None
    # QEMU options that come last, so that they override the defaults.
    extra_options: Sequence[tuple[str, str]] = ()


def create_machine(
    directory: Path, disk_size: str = "64G", secure_boot: SecureBoot = "ours"
) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    # Qcow2, since a snapshot has to cover everything that the guest can write.
    run(
        wrap_in_tools_tree(
            ["qemu-img", "create", "-f", "qcow2", "disk.qcow2", disk_size], directory
        )
    )
    reset_firmware(directory, secure_boot)


def can_use_kvm() -> bool:
    """Check the CPU flags first, because some sandboxes have an unrelated /dev/kvm."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    return bool(flags & {"vmx", "svm"}) and Path("/dev/kvm").exists()


def _build_command(setup: MachineConfig, kvm: bool) -> list[str]:
    network = f"user,id=net,restrict={'off' if setup.online else 'on'}"
    network += "".join(f",hostfwd=tcp:127.0.0.1:{h}-:{g}" for g, h in setup.ports.items())
    if port := setup.host_port:
        relay = f"exec 2>&- 3<>/dev/tcp/127.0.0.1/{port}; cat <&0 >&3 & cat <&3; kill $!"
        network += f",guestfwd=tcp:{HOST_ADDRESS}:{port}-cmd:bash -c '{relay}'"
    options = [
        ("-machine", "q35,smm=on"),
        ("-global", "driver=cfi.pflash01,property=secure,value=on"),
        ("-accel", "kvm" if kvm else "tcg,thread=multi"),
        ("-cpu", "host" if kvm else "qemu64"),
        # On a busy host, an emulated second processor can lose its timer and stall the boot.
        ("-smp", "2" if kvm else "1"),
        ("-m", "2G"),
        ("-drive", f"if=pflash,format=raw,readonly=on,file={FIRMWARE}"),
        ("-drive", "if=pflash,format=qcow2,file=firmware.qcow2"),
        ("-fw_cfg", "name=opt/org.tianocore/IPv4PXESupport,string=n"),
        ("-fw_cfg", "name=opt/org.tianocore/IPv6PXESupport,string=n"),
        ("-drive", "if=none,id=disk,format=qcow2,discard=unmap,file=disk.qcow2"),
        *_DISK_CONTROLLERS.get(setup.disk_bus, []),
        ("-device", f"{DISK_DEVICES[setup.disk_bus]},drive=disk"),
        ("-rtc", f"base={setup.clock}"),
        ("-netdev", network),
        ("-device", "virtio-net-pci,netdev=net,romfile="),
        ("-device", "virtio-rng-pci"),
        ("-device", "VGA"),
        ("-display", "none"),
        ("-serial", "file:console.log"),
        ("-qmp", "stdio"),
        ("-pidfile", "qemu.pid"),
        *setup.extra_options,
    ]
    for slot, name in enumerate(setup.extra_disks, 0x11):
        options += [("-drive", f"if=none,id=disk{slot},format=raw,file={name}")]
        options += [("-device", f"virtio-blk-pci,drive=disk{slot},addr={slot:#x}")]
    if setup.tpm:
        options += [("-chardev", "socket,id=tpm,path=/run/tpm"), ("-device", "tpm-crb,tpmdev=tpm")]
        options += [("-tpmdev", "emulator,id=tpm,chardev=tpm")]
    if setup.iso:
        options += _build_iso_options(setup)
    for name, value in setup.credentials.items():
        encoded = base64.b64encode(value.encode()).decode()
        options += [("-smbios", f"type=11,value=io.systemd.credential.binary:{name}={encoded}")]
    if setup.exit_on_reboot:
        options += [("-action", "reboot=shutdown")]
    if setup.snapshot:
        options += [("-loadvm", setup.snapshot)]
    qemu = [
        "qemu-system-x86_64",
        "-nodefaults",
        *(argument for pair in options for argument in pair),
    ]
    return ["sh", "-c", _TPM_WRAPPER_SCRIPT, *qemu] if setup.tpm else qemu


def _build_iso_options(setup: MachineConfig) -> list[tuple[str, str]]:
    drive = "if=none,id=iso,format=raw,file=/mnt/iso"
    boot_index = ",bootindex=0" if setup.boot_iso else ""
    if not setup.iso_on_usb:
        return [
            ("-drive", f"{drive},readonly=on"),
            ("-device", f"ide-cd,bus=ide.0,drive=iso{boot_index}"),
        ]
    # Writable like a real USB drive, but the writes are discarded.
    return [
        ("-drive", f"{drive},snapshot=on"),
        ("-device", "qemu-xhci"),
        ("-device", f"usb-storage,drive=iso{boot_index}"),
    ]


class Machine:
    """A running QEMU."""

    def __init__(self, directory: Path, process: subprocess.Popen[bytes], control: socket.socket):
        self.directory = directory
        self._process = process
        self._control = control
        self._replies = control.makefile("rb")

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def console(self) -> str:
        """The serial console output of this run, without escape sequences."""
        text = (self.directory / "console.log").read_text(errors="replace")
        return re.sub(r"\x1b\[[0-9;=?!]*[A-Za-z]", "", text)

    def send_qmp(self, command: str, **arguments: object) -> Any:
        """Send a QMP command and return its result."""
        with suppress(ConnectionError):
            self._control.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())
            for reply in map(json.loads, self._replies):
                if "error" in reply:
                    raise ToolError(f"QEMU rejected {command}: {reply['error']['desc']}")
                if "return" in reply:
                    return reply["return"]
        raise self._create_error("QEMU has stopped")

    def wait_for_condition[T](self, description: str, condition: Callable[[], T | None]) -> T:
        """Call `wait_until`, but fail early if the VM stops, and report the console output."""

        def check_condition() -> T | None:
            was_running = self.running
            result = condition()
            if not (result or was_running):
                raise self._create_error(f"The VM stopped before {description}")
            return result

        try:
            return wait_until(check_condition, TIMEOUT_SECONDS, interval=0.2)
        except TimeoutError:
            raise self._create_error(
                f"{TIMEOUT_SECONDS} seconds passed before {description}"
            ) from None

    def wait_for_console(self, pattern: str, after: int = 0) -> None:
        self.wait_for_condition(
            f"it showed {pattern!r}", lambda: re.search(pattern, self.console[after:])
        )

    def wait_for_exit(self) -> None:
        self.wait_for_condition("it powered off", lambda: not self.running)

    def type_line(self, text: str) -> None:
        """Type `text` and Enter. `text` may contain letters, digits, spaces and dashes."""
        for character in f"{text}\n":
            key = {" ": "spc", "-": "minus", "\n": "ret"}.get(character, character.lower())
            self.press_keys(*(["shift"] if character.isupper() else []), key)

    def answer_prompt(self, text: str, next_pattern: str) -> None:
        offset = len(self.console)
        self.type_line(text)
        self.wait_for_console(next_pattern, after=offset)

    def press_keys(self, *keys: str) -> None:
        """Press `keys` simultaneously. They are QEMU key codes."""
        codes = [{"type": "qcode", "data": key} for key in keys]
        self.send_qmp("send-key", keys=codes, **{"hold-time": 20})

    def plug_cable(self, plugged: bool) -> None:
        self.send_qmp("set_link", name="net", up=plugged)

    def break_tpm(self) -> None:
        """Kill swtpm, so that every later TPM command fails."""
        os.kill(int((self.directory / "swtpm.pid").read_text()), signal.SIGKILL)

    def save_screenshot(self, target: Path) -> None:
        self.send_qmp("screendump", filename="screen.png", format="png")
        shutil.move(self.directory / "screen.png", target)

    def save_snapshot(self, name: str) -> None:
        if error := self.send_qmp("human-monitor-command", **{"command-line": f"savevm {name}"}):
            raise ToolError(f"QEMU could not save a snapshot: {error}")

    def shut_down(self) -> None:
        self.send_qmp("system_powerdown")
        self.wait_for_exit()

    def cut_power(self) -> None:
        if self.running:
            try:
                os.kill(int((self.directory / "qemu.pid").read_text()), signal.SIGKILL)
            except FileNotFoundError, ProcessLookupError, ValueError:
                self._process.kill()
        self._process.wait()
        self._replies.close()

    def _create_error(self, message: str) -> ToolError:
        errors = (self.directory / "qemu.log").read_text()
        return ToolError(
            f"{get_last_lines(self.console)}\n{errors}\n{message}. See {self.directory}."
        )


@contextmanager
def run_machine(directory: Path, setup: MachineConfig) -> Iterator[Machine]:
    """Run the VM for the duration of the block, and kill it if it is still running."""
    kvm = can_use_kvm()
    mounts = {"iso": setup.iso} if setup.iso else {}
    command = wrap_in_tools_tree(
        _build_command(setup, kvm), directory, mounts, ["/dev/kvm"] if kvm else []
    )
    (directory / "console.log").write_text("")
    (directory / "qemu.pid").unlink(missing_ok=True)
    control_socket, qemu_socket = socket.socketpair()
    with control_socket:
        with qemu_socket, (directory / "qemu.log").open("w") as log:
            # Use a new session, so that Ctrl-C does not kill QEMU.
            process = subprocess.Popen(
                command,
                stdin=qemu_socket.fileno(),
                stdout=qemu_socket.fileno(),
                stderr=log,
                start_new_session=True,
            )
        machine = Machine(directory, process, control_socket)
        try:
            machine.send_qmp("qmp_capabilities")
            if not setup.cable_plugged:
                machine.plug_cable(False)
            yield machine
        finally:
            machine.cut_power()
