"""Reads this boot's TPM measurements, and predicts those of another version."""

import hashlib
import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pefile  # type: ignore[import-untyped]

from appliance.commands import run_command
from appliance.errors import ApplianceError

BOOT_LOADER_PCR = 4
INITIAL_PCR_VALUE = bytes(32).hex()
_PCRLOCK = "/usr/lib/systemd/systemd-pcrlock"
_PCR_DIRECTORY = Path("/sys/class/tpm/tpm0/pcr-sha256")


def read_pcr(pcr_index: int) -> str:
    try:
        return (_PCR_DIRECTORY / str(pcr_index)).read_text().strip().lower()
    except OSError:
        raise ApplianceError(f"the TPM has no SHA-256 value for PCR {pcr_index}") from None


def compute_uki_digests(uki: Path) -> list[str]:
    """Return the digests of `uki` and its embedded kernel, which are measured separately."""
    with pefile.PE(uki, fast_load=True) as image, tempfile.NamedTemporaryFile() as kernel:
        section = next(item for item in image.sections if item.Name.rstrip(b"\0") == b".linux")
        kernel.write(section.get_data()[: section.Misc_VirtualSize])
        kernel.flush()
        pcrlock_documents = (
            json.loads(run_command(_PCRLOCK, "lock-pe", file)) for file in (uki, kernel.name)
        )
        return [_get_sha256_digest(item["records"][0]) for item in pcrlock_documents]


def read_boot_measurements(running_digests: list[str]) -> list[str]:
    """Return the event log's PCR 4 digests, which must include `running_digests[0]`."""
    try:
        records = json.loads(run_command(_PCRLOCK, "cel"))
        measured = [
            _get_sha256_digest(record) for record in records if record["pcr"] == BOOT_LOADER_PCR
        ]
        replayed = replay_digests(measured)
    except ValueError, LookupError, TypeError, RecursionError:
        raise ApplianceError("the firmware's TPM event log cannot be parsed") from None
    if replayed != read_pcr(BOOT_LOADER_PCR) or running_digests[0] not in measured:
        raise ApplianceError("the firmware does not measure the UKI into PCR 4")
    return measured


def predict_boot_pcr(
    measured: list[str], running_digests: list[str], other_digests: list[str]
) -> str:
    """Return PCR 4 for `measured`, with `running_digests` replaced by `other_digests`."""
    replacements = dict(zip(running_digests, other_digests, strict=True))
    return replay_digests(replacements.get(digest, digest) for digest in measured)


def replay_digests(digests: Iterable[str]) -> str:
    value = INITIAL_PCR_VALUE
    for digest in digests:
        value = hashlib.sha256(bytes.fromhex(value + digest)).hexdigest()
    return value


def _get_sha256_digest(record: dict[str, Any]) -> str:
    return next((item["digest"] for item in record["digests"] if item["hashAlg"] == "sha256"), "")
