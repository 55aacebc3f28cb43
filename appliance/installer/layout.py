"""Creates the partitions that /usr/lib/repart.d defines, with this version in slot A."""

import json
import re
import shutil
import tempfile
from pathlib import Path
from uuid import UUID

from appliance.commands import run_command
from appliance.installer.medium import ESP_MOUNT, LIVE_ADDON, Medium

DEFINITIONS = Path("/usr/lib/repart.d")
UNITS = {"M": 1024**2, "G": 1024**3}
# The partition table's two copies, with alignment.
TABLE_BYTES = 2 * 1024**2


def get_required_bytes(definitions: Path = DEFINITIONS) -> int:
    text = "".join(file.read_text() for file in definitions.glob("*.conf"))
    sizes = re.findall(r"^SizeMinBytes=(\d+)(\w)$", text, re.MULTILINE)
    return TABLE_BYTES + sum(int(number) * UNITS[unit] for number, unit in sizes)


def write_system(medium: Medium, disk: Path) -> None:
    # The UKI finds its slot by UUIDs that are the two halves of its hash.
    usr_uuid, verity_uuid = UUID(medium.usr_hash[:32]), UUID(medium.usr_hash[32:])
    contents = {
        "00-esp.conf": [f"CopyFiles={ESP_MOUNT}:/", f"ExcludeFiles={ESP_MOUNT / LIVE_ADDON}"],
        "10-verity-a.conf": _format_slot_settings(medium.verity, verity_uuid, "gurtos_%A_verity"),
        "11-usr-a.conf": _format_slot_settings(medium.usr, usr_uuid, "gurtos_%A"),
    }
    with tempfile.TemporaryDirectory() as directory:
        shutil.copytree(DEFINITIONS, directory, dirs_exist_ok=True)
        for name, settings in contents.items():
            with Path(directory, name).open("a") as definition:
                print(*settings, sep="\n", file=definition)
        options = ["--empty=force", "--dry-run=no", "--seed=random"]
        run_command("systemd-repart", f"--definitions={directory}", *options, disk)


def _format_slot_settings(source: Path, uuid: UUID, label: str) -> list[str]:
    return [f"CopyBlocks={source}", f"UUID={uuid}", f"Label={label}", "ReadOnly=yes"]


def list_partitions(disk: Path) -> list[Path]:
    """Return the partitions of `disk` in order: the ESP first, and the data partition last."""
    table = json.loads(run_command("sfdisk", "--json", disk))["partitiontable"]
    partitions = [Path(partition["node"]) for partition in table["partitions"]]
    run_command("udevadm", "wait", "--settle", "--timeout=60", *partitions)
    return partitions


def create_boot_entry(disk: Path) -> None:
    """Add a UEFI boot entry for `disk`, first in the boot order."""
    entry = ["--label", "GurtOS", "--loader", r"\EFI\BOOT\BOOTX64.EFI"]
    run_command("efibootmgr", "--create", "--disk", disk, "--part", "1", *entry)
