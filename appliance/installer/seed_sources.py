"""Finds the seed: in a systemd credential, or else on a labelled volume."""

import json
import os
from pathlib import Path

from appliance.commands import mount_temporarily, run_command
from appliance.errors import ApplianceError
from appliance.installer.seed import CREDENTIAL, MAX_SEED_BYTES, VOLUME_LABEL

# These filesystems have no journal to replay, so a read-only mount writes nothing.
_FILESYSTEMS = "vfat,exfat,iso9660"


def find_seed() -> bytes | None:
    credential = Path(os.environ.get("CREDENTIALS_DIRECTORY", "/nonexistent"), CREDENTIAL)
    if credential.exists():
        return credential.read_bytes()
    devices = json.loads(run_command("lsblk", "--json", "--list", "--output", "PATH,LABEL"))[
        "blockdevices"
    ]
    volumes = [
        device["path"] for device in devices if (device["label"] or "").upper() == VOLUME_LABEL
    ]
    if len(volumes) > 1:
        raise ApplianceError(
            f"{' and '.join(volumes)} are each labelled {VOLUME_LABEL}; expected one."
        )
    if not volumes:
        return None
    with mount_temporarily(volumes[0], _FILESYSTEMS, "--read-only") as directory:
        return read_seed_file(directory)


def read_seed_file(directory: Path) -> bytes:
    # Editors add `.txt`, and file managers hide it.
    seed_files = [
        path for path in directory.iterdir() if path.name.lower().removesuffix(".txt") == CREDENTIAL
    ]
    if len(seed_files) != 1 or not seed_files[0].is_file():
        raise ApplianceError(f"The volume {VOLUME_LABEL} must hold one file named {CREDENTIAL}.")
    with seed_files[0].open("rb") as file:
        return file.read(MAX_SEED_BYTES + 1)
