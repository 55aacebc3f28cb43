"""Probes the TPM and Secure Boot, then resolves the encryption settings."""

from pathlib import Path

from appliance.console import Console
from appliance.encryption import tpm
from appliance.encryption.config import EncryptionConfig, MachineInfo, resolve_encryption_config
from appliance.installer.seed import Seed
from appliance.machine import is_secure_boot_on, is_server
from appliance.updater.boot_entries import BootEntries
from box import __version__ as running_version

_SUMMARIES = {
    "tpm": "The data is encrypted, and the TPM unlocks it.",
    "passphrase": "The data is encrypted, and the passphrase unlocks it.",
    "none": "The data is NOT encrypted.",
}


def configure_encryption(console: Console, esp: Path, seed: Seed | None) -> EncryptionConfig:
    machine = MachineInfo(
        tpm.find_tpm_error(BootEntries(esp).get_uki_path(running_version)),
        is_secure_boot_on(),
        is_server(),
    )
    encryption_config = resolve_encryption_config(
        console, machine, seed.encryption_config if seed else None
    )
    console.write_lines(_SUMMARIES[encryption_config.kind or ""])
    return encryption_config
