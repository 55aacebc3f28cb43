"""Run by gurtos-encryption.service at each boot: updates the TPM's sealed keys."""

import sys

from appliance.encryption import recovery, tpm
from appliance.errors import ApplianceError
from appliance.machine import DATA_PARTITION, ESP, is_secure_boot_on
from appliance.updater.boot_entries import BootEntries
from appliance.updater.state import acquire_update_lock
from box import __version__ as running_version
from box.linux.fs.durability import write_atomically
from box.models.base import to_json
from box.models.disk import Disk
from box.store.disk import DISK_FILE
from box.store.updates import NEEDS_KEY_FILE


def write_disk_status(warning: str | None = None) -> None:
    disk = Disk(supported=True, secure_boot=is_secure_boot_on(), warning=warning)
    if recovery.HASH_FILE.exists():
        unlocked_by = "passphrase" if NEEDS_KEY_FILE.exists() else "tpm"
        disk = disk.model_copy(update={"encryption": unlocked_by})
    write_atomically(DISK_FILE, to_json(disk))


def main() -> None:
    write_disk_status()
    if not tpm.is_in_use():
        return
    try:
        with acquire_update_lock():
            # Entering the recovery key authorizes the machine's current PCR values.
            tpm.seal_key(
                DATA_PARTITION,
                BootEntries(ESP).get_uki_path(running_version),
                force=NEEDS_KEY_FILE.exists(),
            )
    except ApplianceError as error:
        write_disk_status(warning := f"The disk's key is not sealed to this system yet: {error}")
        sys.exit(warning)
    NEEDS_KEY_FILE.unlink(missing_ok=True)
    write_disk_status()


if __name__ == "__main__":
    main()
