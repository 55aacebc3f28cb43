"""Selects the target disk, from the seed or interactively."""

from appliance.console import Console
from appliance.errors import ApplianceError
from appliance.installer.disks import Disk, find_disk
from appliance.installer.seed import Seed


def select_disk_from_seed(seed: Seed, disks: list[Disk]) -> Disk:
    disk = find_disk(disks, seed.disk)
    # Otherwise, booting the seeded ISO a second time would erase the installation.
    if disk.has_gurtos:
        raise ApplianceError(
            f"{disk.path} already holds GurtOS, which a seed never erases. "
            "Remove the installer and restart, or choose the disk here."
        )
    return disk


def select_disk_interactively(console: Console, disks: list[Disk]) -> Disk | None:
    """Return the selected disk if the user confirms erasing it, and otherwise None."""
    usable_disks = [disk for disk in disks if not disk.rejection_reason]
    disks_by_number = {str(number): disk for number, disk in enumerate(usable_disks, 1)}
    console.write_lines("", *(f"  {number}) {disk}" for number, disk in disks_by_number.items()))
    for disk in disks:
        if disk.rejection_reason:
            console.write_lines(f"     {disk.path} {disk.rejection_reason}.")
    console.write_lines("")
    if not disks_by_number:
        console.read_line("No disk can take GurtOS. Attach one, then press Enter.")
        return None
    response = console.read_line("Install on which disk? Type its number, or Enter to look again:")
    if not response:
        return None
    disk = disks_by_number.get(response) or find_disk(disks, response)
    console.write_lines("", "Everything on this disk will be lost:", f"  {disk}", "")
    if console.read_line("Type erase to go on, or Enter to go back:").lower() != "erase":
        console.write_lines("Nothing was changed.")
        return None
    return disk
