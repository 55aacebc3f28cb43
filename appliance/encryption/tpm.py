"""Seals the data partition's key in the TPM, once for each version in the two slots.

docs/security.md explains each PCR in the policy.
"""

from pathlib import Path

from appliance.commands import run_command
from appliance.encryption import measurements
from appliance.encryption.measurements import BOOT_LOADER_PCR, INITIAL_PCR_VALUE, read_pcr
from appliance.encryption.recovery import ENCRYPTION_DIRECTORY
from appliance.errors import ApplianceError
from box import __version__ as running_version
from box.models.base import Model
from box.store.files import read_model, write_model

# Authorizes the running system to enroll keys. Stored in the partition that it unlocks.
KEY_FILE = ENCRYPTION_DIRECTORY / "key"
_SEALS_FILE = ENCRYPTION_DIRECTORY / "seals.json"
_DEVICE = Path("/dev/tpmrm0")
# Extra kernel options, system extensions, and the initrd's measurement before switch-root.
_UNEXTENDED_PCRS = dict.fromkeys((12, 13, 15), INITIAL_PCR_VALUE)
# Firmware drivers, and Secure Boot's state and keys.
_CURRENT_VALUE_PCRS = (2, 7)
_TIMEOUT_SECONDS = 120

PcrPolicy = dict[int, str]


class SealState(Model):
    # UKI digests by version. Stored, because the other version's UKI on the ESP is untrusted.
    digests: dict[str, list[str]] = {}
    policies: list[PcrPolicy] = []


def find_tpm_error(uki: Path) -> str | None:
    """Return why the TPM cannot seal the key, or None. `uki` is the running UKI."""
    if not is_present():
        return "this computer has no working TPM 2.0"
    try:
        options = ["--name=trial", "-", "-"]
        encrypt_command = ["systemd-creds", "encrypt", "--with-key=tpm2", "--tpm2-pcrs=", *options]
        sealed = run_command(*encrypt_command, stdin="?", timeout=_TIMEOUT_SECONDS)
        run_command("systemd-creds", "decrypt", *options, stdin=sealed, timeout=_TIMEOUT_SECONDS)
    except ApplianceError as error:
        return f"its TPM does not work ({error})"
    try:
        measurements.read_boot_measurements(measurements.compute_uki_digests(uki))
    except ApplianceError as error:
        return str(error)
    return None


def is_in_use() -> bool:
    return KEY_FILE.exists() and is_present()


def is_present() -> bool:
    return _DEVICE.exists()


def seal_for_first_boot(partition: Path, key_file: Path) -> None:
    """Seal without PCR 4, which differs in the installer. The first boot replaces this seal."""
    _enroll_key(partition, key_file, _UNEXTENDED_PCRS)


def seal_key(
    partition: Path, uki: Path, *, new_version: tuple[str, Path] | None = None, force: bool = False
) -> None:
    """Seal for the running `uki`, and for `new_version` or else the other slot's version.

    `new_version` is (version, UKI path). `force` reseals even if no policy has changed.
    """
    previous = read_model(_SEALS_FILE, SealState) or SealState()
    running_digests = previous.digests.get(running_version) or measurements.compute_uki_digests(uki)
    other_digests = (
        {new_version[0]: measurements.compute_uki_digests(new_version[1])}
        if new_version
        else previous.digests
    )
    digests = {running_version: running_digests} | other_digests
    measured = measurements.read_boot_measurements(running_digests)
    common_policy = _UNEXTENDED_PCRS | {
        pcr_index: read_pcr(pcr_index) for pcr_index in _CURRENT_VALUE_PCRS
    }
    policies = [
        common_policy
        | {BOOT_LOADER_PCR: measurements.predict_boot_pcr(measured, running_digests, version)}
        for version in digests.values()
    ]
    if not force and _format_policy_set(policies) == _format_policy_set(previous.policies):
        return
    write_model(_SEALS_FILE, SealState(digests=digests))
    if force:
        # systemd-cryptenroll would treat another TPM's slot with the same policy as current.
        run_command("systemd-cryptenroll", "--wipe-slot=tpm2", partition)
    # Enroll the running version's policy first: it is written before other slots are wiped.
    _enroll_key(partition, KEY_FILE, policies[0], "--wipe-slot=tpm2")
    for policy in policies[1:]:
        _enroll_key(partition, KEY_FILE, policy)
    write_model(_SEALS_FILE, SealState(digests=digests, policies=policies))


def _format_policy_set(policies: list[PcrPolicy]) -> set[str]:
    return {_format_policy(policy) for policy in policies}


def _format_policy(policy: PcrPolicy) -> str:
    return "+".join(f"{pcr_index}:sha256={value}" for pcr_index, value in sorted(policy.items()))


def _enroll_key(partition: Path, key_file: Path, policy: PcrPolicy, *extra_options: str) -> None:
    options = [f"--unlock-key-file={key_file}", f"--tpm2-device={_DEVICE}", *extra_options]
    options += [f"--tpm2-pcrs={_format_policy(policy)}", "--tpm2-public-key=", "--tpm2-pcrlock="]
    run_command("systemd-cryptenroll", *options, partition, timeout=_TIMEOUT_SECONDS)
