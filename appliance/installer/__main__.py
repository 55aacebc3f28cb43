"""Run on the ISO by gurtos-installer.service, which reboots when this process exits."""

import platform

from appliance.console import Console
from appliance.errors import ApplianceError
from appliance.installer.data_partition import create_data_partition
from appliance.installer.disk_selection import select_disk_from_seed, select_disk_interactively
from appliance.installer.disks import Disk, list_disks
from appliance.installer.encryption_setup import configure_encryption
from appliance.installer.layout import (
    create_boot_entry,
    get_required_bytes,
    list_partitions,
    write_system,
)
from appliance.installer.medium import ESP_MOUNT, Medium
from appliance.installer.progress import (
    SECTORS_READ,
    SECTORS_WRITTEN,
    get_sector_count,
    show_progress,
)
from appliance.installer.seed import Seed, parse_seed
from appliance.installer.seed_sources import find_seed


def install_system(console: Console, disk: Disk, seed: Seed | None = None) -> None:
    encryption_config = configure_encryption(console, ESP_MOUNT, seed)
    medium = Medium.from_kernel_command_line()
    sector_count = get_sector_count(medium.usr)
    console.write_lines("")
    with show_progress(
        console, "[1/3] Checking this copy of GurtOS", medium.usr, SECTORS_READ, sector_count
    ):
        medium.verify_integrity()
    # Device names are reused when disks are swapped.
    if disk not in list_disks(get_required_bytes()):
        raise ApplianceError(f"{disk.path} changed after it was selected.")
    with show_progress(
        console, f"[2/3] Writing it to {disk.path}", disk.path, SECTORS_WRITTEN, sector_count
    ):
        write_system(medium, disk.path)
        create_data_partition(list_partitions(disk.path)[-1], encryption_config, seed)
    console.write_lines("[3/3] Adding it to the boot menu")
    try:
        create_boot_entry(disk.path)
    except ApplianceError as error:
        console.write_lines(
            f"{error}", "Remove the installer, or pick the disk in the firmware's menu."
        )
    console.write_lines("", f"GurtOS is installed on {disk.path}.")


def install_unattended(console: Console) -> bool:
    try:
        if (content := find_seed()) is None:
            return False
        seed = parse_seed(content)
        install_system(console, select_disk_from_seed(seed, list_disks(get_required_bytes())), seed)
    except ApplianceError as error:
        console.write_lines("", f"Not installed: {error}")
        return False
    return True


def install_interactively(console: Console) -> None:
    while True:
        try:
            disks = list_disks(get_required_bytes())
        except ApplianceError as error:
            console.write_lines("", f"Not installed: {error}")
            console.read_line("Press Enter to try again.")
            continue
        try:
            if disk := select_disk_interactively(console, disks):
                install_system(console, disk)
                console.read_line("Press Enter to restart, then remove the installer.")
                return
        except ApplianceError as error:
            console.write_lines("", f"Not installed: {error}")


def main() -> None:
    console = Console.open_kernel_consoles()
    console.write_lines("", f"Install {platform.freedesktop_os_release()['PRETTY_NAME']}")
    if not install_unattended(console):
        install_interactively(console)


if __name__ == "__main__":
    main()
