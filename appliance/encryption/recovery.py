"""The recovery key: 256 bits in systemd's modhex format, which suits most keyboard layouts."""

import hashlib
import re
import secrets
from pathlib import Path

from appliance.errors import ApplianceError

ENCRYPTION_DIRECTORY = Path("/var/lib/gurtos/encryption")
# Stored in the encrypted partition, because the LUKS header is not authenticated.
HASH_FILE = ENCRYPTION_DIRECTORY / "recovery-key.sha256"
_MODHEX_ALPHABET = "cbdefghijklnrtuv"


def generate_recovery_key() -> str:
    return parse_recovery_key("".join(secrets.choice(_MODHEX_ALPHABET) for _ in range(64)))


def parse_recovery_key(text: str) -> str:
    letters = _normalize_key(text)
    if not re.fullmatch(f"[{_MODHEX_ALPHABET}]{{64}}", letters):
        raise ApplianceError(f"A recovery key is 64 of the letters {_MODHEX_ALPHABET}.")
    return "-".join(re.findall(".{8}", letters))


def hash_recovery_key(text: str) -> str:
    return hashlib.sha256(_normalize_key(text).encode(errors="replace")).hexdigest()


def _normalize_key(text: str) -> str:
    return re.sub(r"[\s-]", "", text).lower()
