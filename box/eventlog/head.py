"""`log.head`: the last line's signed number and hash, which reveal a rewrite or truncation."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from box.errors import CannotStart

# A fixed size within one disk sector, so that an overwrite in place is atomic.
_FILE_BYTES = 320


@dataclass(frozen=True)
class Head:
    seq: int
    hash: str
    signature: str | None = None

    @property
    def _message(self) -> bytes:
        return f"gurtos log head {self.seq} {self.hash}".encode()

    def sign_with(self, key: SigningKey | None) -> Head:
        return Head(self.seq, self.hash, key.sign(self._message).signature.hex()) if key else self

    def is_signed_by(self, key: VerifyKey) -> bool:
        try:
            key.verify(self._message, bytes.fromhex(self.signature or ""))
        except CryptoError, ValueError, TypeError:
            return False
        return True

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self)).encode().ljust(_FILE_BYTES - 1) + b"\n"


def read_head(path: Path) -> Head | None:
    try:
        stored = json.loads(path.read_bytes())
        return Head(int(stored["seq"]), stored["hash"], stored["signature"])
    except FileNotFoundError, ValueError, KeyError, TypeError, OverflowError, RecursionError:
        return None


def read_signing_key(path: Path) -> SigningKey | None:
    try:
        return SigningKey(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        raise CannotStart("damaged_state", f"{path} is not a 32-byte ed25519 key.") from None
