"""Paths, edition and Secure Boot state of the running machine."""

import platform
from pathlib import Path

ESP = Path("/boot")
# A udev rule links this to the data partition on the boot loader's disk.
DATA_PARTITION = Path("/dev/gurtos-data")
# A message for the status screen to display while the box service is unavailable.
NOTICE_FILE = Path("/run/gurtos/notice")
_EFI_VARIABLES = Path("/sys/firmware/efi/efivars")


def is_server() -> bool:
    return platform.freedesktop_os_release()["VARIANT_ID"] == "server"


def is_secure_boot_on() -> bool:
    is_shim_validation_disabled = _is_efi_flag_set(
        "MokSBStateRT-605dab50-e046-4300-abb6-3dd810dd8b23"
    )
    return (
        _is_efi_flag_set("SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c")
        and not is_shim_validation_disabled
    )


def _is_efi_flag_set(name: str) -> bool:
    variable = _EFI_VARIABLES / name
    # The value follows four bytes of attributes.
    return variable.exists() and variable.read_bytes()[4:] == b"\1"
