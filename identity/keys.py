"""The key pair: `identity.key` is the raw ed25519 seed, `identity.pub` the raw public key."""

from pathlib import Path

from nacl.signing import SigningKey

from box.linux.fs.durability import sync_directory, write_atomically

SEED_BYTES = 32


class CorruptKeyError(Exception):
    pass


def ensure_identity(directory: Path) -> bytes:
    """Generate the key in `directory` if it is missing, and return the public key.

    The seed is the source of truth. It is written before any derived file, so the next run
    completes one that a power failure interrupted.
    """
    private_file, public_file = directory / "identity.key", directory / "identity.pub"
    if not private_file.exists():
        directory.mkdir(mode=0o755, parents=True, exist_ok=True)
        sync_directory(directory.parent)
        write_atomically(private_file, bytes(SigningKey.generate()), 0o600)
    seed = private_file.read_bytes()
    if len(seed) != SEED_BYTES:
        raise CorruptKeyError(
            f"{private_file} holds {len(seed)} bytes, but a key has {SEED_BYTES}. "
            "Restore it, or delete it to give this box a new identity."
        )
    public_key = bytes(SigningKey(seed).verify_key)
    if not public_file.exists() or public_file.read_bytes() != public_key:
        write_atomically(public_file, public_key, 0o644)
    return public_key
