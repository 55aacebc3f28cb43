"""Formats the data partition: LUKS2 with its keys, btrfs, and the seed's state files."""

import json
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from appliance.commands import mount_temporarily, run_command
from appliance.encryption import recovery, tpm
from appliance.encryption.config import EncryptionConfig
from appliance.installer.seed import Seed
from appliance.installer.seed_state import write_seed_state
from box.linux.fs.durability import write_atomically
from box.store.updates import FEED_FILE

BOX_HOME = "var/lib/box"
# The upper layer of the /etc overlay that the initrd mounts.
ETC_UPPER_DIRECTORY = "var/lib/gurtos/etc/upper"
# Subvolumes let a task snapshot a directory instead of copying it.
_SUBVOLUMES = ("home", BOX_HOME)
_MAPPED_DEVICE = Path("/dev/mapper/new-data")
# A random 256-bit key needs no key stretching.
_MINIMAL_PBKDF_OPTIONS = ["--pbkdf=pbkdf2", "--pbkdf-force-iterations=1000"]


def create_data_partition(
    partition: Path, encryption_config: EncryptionConfig, seed: Seed | None
) -> None:
    with ExitStack() as stack:
        device = partition
        if key := encryption_config.recovery_key:
            device = stack.enter_context(_format_and_open_luks(partition, key))
        run_command("mkfs.btrfs", "--force", "--nodiscard", "--label=gurtos-data", device)
        root = stack.enter_context(mount_temporarily(device, "btrfs"))
        for directory in ("var/log/journal", ETC_UPPER_DIRECTORY):
            (root / directory).mkdir(parents=True)
        run_command("btrfs", "subvolume", "create", *(root / name for name in _SUBVOLUMES))
        if seed:
            write_seed_state(
                seed, root / BOX_HOME, root / ETC_UPPER_DIRECTORY / FEED_FILE.relative_to("/etc")
            )
        if key:
            _add_keys(partition, root, key, encryption_config.passphrase)


@contextmanager
def _format_and_open_luks(partition: Path, recovery_key: str) -> Iterator[Path]:
    # The initrd opens no other cipher.
    options = ["--batch-mode", "--type=luks2", "--cipher=aes-xts-plain64", *_MINIMAL_PBKDF_OPTIONS]
    run_command("cryptsetup", "luksFormat", *options, "--key-file=-", partition, stdin=recovery_key)
    # This token makes systemd on another machine prompt for a recovery key.
    token = json.dumps({"type": "systemd-recovery", "keyslots": ["0"]})
    run_command("cryptsetup", "token", "import", partition, stdin=token)
    run_command(
        "cryptsetup", "open", "--key-file=-", partition, _MAPPED_DEVICE.name, stdin=recovery_key
    )
    try:
        yield _MAPPED_DEVICE
    finally:
        run_command("cryptsetup", "close", "--deferred", _MAPPED_DEVICE.name)


def _add_keys(partition: Path, root: Path, recovery_key: str, passphrase: str | None) -> None:
    def add_key(file: str | Path, *options: str) -> None:
        command = ["cryptsetup", "luksAddKey", "--batch-mode", "--key-file=-", *options]
        run_command(*command, partition, file, stdin=recovery_key)

    directory = root / recovery.ENCRYPTION_DIRECTORY.relative_to("/")
    directory.mkdir(0o700)
    write_atomically(
        directory / recovery.HASH_FILE.name, recovery.hash_recovery_key(recovery_key).encode()
    )
    if passphrase:
        with tempfile.NamedTemporaryFile("w", dir="/run") as file:
            print(passphrase, end="", file=file, flush=True)
            add_key(file.name)
    else:
        key_file = directory / tpm.KEY_FILE.name
        write_atomically(key_file, secrets.token_bytes(32))
        add_key(key_file, *_MINIMAL_PBKDF_OPTIONS)
        tpm.seal_for_first_boot(partition, key_file)
