"""Run by gurtos-reset.service, with `/` on tmpfs. The machine reboots when this process exits."""

from contextlib import suppress
from pathlib import Path

from appliance.commands import mount_temporarily, run_command
from appliance.console import Console
from appliance.errors import ApplianceError
from appliance.installer.data_partition import create_data_partition
from appliance.installer.encryption_setup import configure_encryption
from appliance.installer.layout import list_partitions
from appliance.installer.progress import SECTORS_WRITTEN, get_sector_count, show_progress
from appliance.installer.seed import parse_seed
from appliance.installer.seed_sources import find_seed
from appliance.machine import DATA_PARTITION
from appliance.reset import ERASED_MARKER, INSTALLED_ADDON

# Twice the size of a LUKS2 header, including its keyslots.
_HEADER_ERASE_SIZE = "32M"


def erase_partition(console: Console, partition: Path) -> None:
    is_encrypted = run_command("lsblk", "-dno", "FSTYPE", partition).strip() == "crypto_LUKS"
    with show_progress(
        console, "Erasing the data", partition, SECTORS_WRITTEN, get_sector_count(partition)
    ):
        # Overwriting the keyslots makes the encrypted data unrecoverable.
        size_options = [f"--size={_HEADER_ERASE_SIZE}"] if is_encrypted else []
        # Write zeros, because a disk may implement a zero-out request by only unmapping blocks.
        run_command("shred", "--iterations=0", "--zero", *size_options, partition)
    # Not every disk supports discard.
    with suppress(ApplianceError):
        run_command("blkdiscard", "--force", partition)


def recreate_data_partition(console: Console, partition: Path, esp: Path) -> None:
    should_use_seed = True
    while True:
        try:
            content = find_seed() if should_use_seed else None
            seed = None if content is None else parse_seed(content)
            if seed:
                console.write_lines("A seed is attached, and answers the questions.")
            create_data_partition(partition, configure_encryption(console, esp, seed), seed)
            return
        except ApplianceError as error:
            console.write_lines("", f"Not set up: {error}")
            if not should_use_seed:
                console.read_line("Press Enter to try again.")
            should_use_seed = False


def main() -> None:
    console, partition = Console.open_kernel_consoles(), DATA_PARTITION.resolve()
    disk = Path(run_command("lsblk", "-dpno", "PKNAME", partition).strip())
    with mount_temporarily(list_partitions(disk)[0], "vfat", "--options=sync") as esp:
        if not (esp / INSTALLED_ADDON).exists():
            raise ApplianceError(f"No factory reset is pending on {disk}.")
        console.write_lines("", "Factory reset")
        if not (esp / ERASED_MARKER).exists():
            erase_partition(console, partition)
            (esp / ERASED_MARKER).touch()
        console.write_lines("The data is erased. You can switch off now, or set the box up again.")
        recreate_data_partition(console, partition, esp)
        (esp / INSTALLED_ADDON).unlink()
        (esp / ERASED_MARKER).unlink()
    console.write_lines("", "GurtOS is reset.")


if __name__ == "__main__":
    main()
