"""The keys that sign updates: ed25519, in PEM files as OpenSSL writes them."""

from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from nacl.signing import SigningKey

from tools.cache import get_or_create
from tools.commands import ToolError, run

GENERATE_KEY_COMMAND = ["openssl", "genpkey", "-algorithm", "ed25519", "-out"]


def read_key(file: Path) -> SigningKey:
    hint = f"`{' '.join(GENERATE_KEY_COMMAND)} FILE` generates one."
    try:
        key = load_pem_private_key(file.read_bytes(), None)
    except OSError as error:
        raise ToolError(f"Cannot read the key {file}: {error.strerror}. {hint}") from None
    except ValueError, TypeError, UnsupportedAlgorithm:
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise ToolError(f"{file} is not an ed25519 private key without a passphrase. {hint}")
    return SigningKey(key.private_bytes_raw())


def get_development_key() -> SigningKey:
    """Return this build machine's development key, which only its own builds trust."""

    def generate_key(directory: Path) -> None:
        run([*GENERATE_KEY_COMMAND, directory / "key.pem"])

    return read_key(get_or_create("key", "development", generate_key) / "key.pem")
