"""Lists the machine's disks, and determines which are valid installation targets."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from appliance.commands import run_command
from appliance.errors import ApplianceError
from appliance.installer.drivers import find_missing_modules, read_initrd_modules
from appliance.installer.seed import VOLUME_LABEL

LSBLK_COLUMNS = "NAME,PATH,TYPE,SIZE,RO,MODEL,FSTYPE,LABEL,PARTLABEL,PTTYPE,MOUNTPOINT"


@dataclass(frozen=True)
class Disk:
    path: Path
    model: str
    size: int
    contents: str
    has_gurtos: bool
    # A predicate that says why the disk cannot be used, or None if it can.
    rejection_reason: str | None

    def __str__(self) -> str:
        return f"{self.path}  {self.model}  {format_gigabytes(self.size)}  {self.contents}"


def format_gigabytes(size: int) -> str:
    return f"{size / 1e9:.1f} GB"


def list_disks(required_bytes: int) -> list[Disk]:
    lsblk_json = run_command("lsblk", "--json", "--bytes", "--output", LSBLK_COLUMNS)
    initrd_modules = read_initrd_modules()
    return parse_disks(
        lsblk_json, required_bytes, lambda disk: find_missing_modules(disk, initrd_modules)
    )


def parse_disks(
    lsblk_json: str, required_bytes: int, get_missing_modules: Callable[[Path], list[str]]
) -> list[Disk]:
    return [
        _parse_disk(device, required_bytes, get_missing_modules(Path(device["path"])))
        for device in json.loads(lsblk_json)["blockdevices"]
        if device["type"] == "disk" and device["size"]
    ]


def find_disk(disks: list[Disk], name: str) -> Disk:
    """Return the disk `name` (`sda`, `/dev/sda` or a symlink). Raise if it is unusable."""
    path = Path("/dev", name).resolve() if name.isprintable() else None
    for disk in disks:
        if disk.path == path:
            if disk.rejection_reason:
                raise ApplianceError(f"{disk.path} {disk.rejection_reason}.")
            return disk
    known_paths = ", ".join(str(disk.path) for disk in disks) or "none"
    raise ApplianceError(f"There is no disk {name!r}. This machine has: {known_paths}.")


def _parse_disk(device: dict[str, Any], required_bytes: int, missing_modules: list[str]) -> Disk:
    devices = list(_iterate_device_tree(device))
    has_gurtos = any(entry["partlabel"] == "gurtos-esp" for entry in devices)
    filesystems = [
        f"{entry['fstype']} {entry['label']!r}" if entry["label"] else entry["fstype"]
        for entry in devices
        if entry["fstype"]
    ]
    fallback_contents = "unknown partitions" if device["pttype"] else "no filesystem found"
    rejection_reason = None
    # The installer's medium is the only mounted device.
    if any(entry["mountpoint"] for entry in devices):
        rejection_reason = "holds this installer"
    elif any((entry["label"] or "").upper() == VOLUME_LABEL for entry in devices):
        rejection_reason = "holds the seed"
    elif device["ro"]:
        rejection_reason = "is read-only"
    elif device["size"] < required_bytes:
        rejection_reason = f"is too small: GurtOS needs {format_gigabytes(required_bytes)}"
    elif missing_modules:
        rejection_reason = (
            f"cannot boot GurtOS: the initrd has no driver {', '.join(missing_modules)}"
        )
    return Disk(
        path=Path(device["path"]),
        model=(device["model"] or "Disk").strip(),
        size=device["size"],
        contents="GurtOS and its data"
        if has_gurtos
        else ", ".join(filesystems) or fallback_contents,
        has_gurtos=has_gurtos,
        rejection_reason=rejection_reason,
    )


def _iterate_device_tree(device: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield device
    for child in device.get("children", []):
        yield from _iterate_device_tree(child)
