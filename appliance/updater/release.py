"""A release's signed manifest: one line of JSON with the SHA-256 of each part."""

from collections.abc import Iterable
from contextlib import suppress

from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey
from pydantic import Field

from appliance.errors import ApplianceError
from box.models.base import Model, to_json
from box.store.updates import Origin

# Fits in a partition label, and is_newer() orders it as systemd-boot does.
VERSION_PATTERN = r"(0|[1-9][0-9]{0,3})(\.(0|[1-9][0-9]{0,3})){2,3}"
MAX_MANIFEST_BYTES = 65_536
# Domain separation: no other message signed by the key verifies as a release.
_SIGNATURE_CONTEXT = b"GurtOS release 1\n"


class Part(Model):
    name: str = Field(pattern="^[a-z]+$")
    size: int = Field(ge=0)
    sha256: str


class Release(Model):
    image: str
    version: str = Field(pattern=f"^{VERSION_PATTERN}$")
    usr_hash: str = Field(pattern="^[0-9a-f]{64}$")
    parts: list[Part]
    boot_key: str | None = None

    @property
    def file_name(self) -> str:
        return f"{self.image}_{self.version}.update"


class _SignedManifest(Model):
    release: str
    signatures: list[str]


def get_feed_file_name(image: str) -> str:
    return f"{image}.json"


def is_newer(version: str, other_version: str) -> bool:
    return [*map(int, version.split("."))] > [*map(int, other_version.split("."))]


def sign_release(release: Release, keys: Iterable[SigningKey]) -> bytes:
    text = to_json(release)
    signatures = [key.sign(_SIGNATURE_CONTEXT + text).signature.hex() for key in keys]
    return to_json(_SignedManifest(release=text.decode(), signatures=signatures)) + b"\n"


def verify_release(line: bytes, origin: Origin) -> Release:
    """Verify the signature in `line` against `origin.keys`, and only then parse the manifest."""
    try:
        signed = _SignedManifest.model_validate_json(line)
    except ValueError:
        raise ApplianceError(
            "That is not a GurtOS update: its first line is not a manifest."
        ) from None
    if not any(_has_valid_signature(key, signed) for key in origin.keys):
        raise ApplianceError("The update has no valid signature by a key that this box trusts.")
    try:
        release = Release.model_validate_json(signed.release)
    except ValueError:
        raise ApplianceError(
            "The update is signed, but this version cannot parse its manifest."
        ) from None
    if release.image != origin.image:
        raise ApplianceError(
            f"The update is for {release.image}, and this box runs {origin.image}."
        )
    return release


def _has_valid_signature(key: str, signed: _SignedManifest) -> bool:
    for signature in signed.signatures:
        with suppress(BadSignatureError, ValueError):
            message = _SIGNATURE_CONTEXT + signed.release.encode()
            VerifyKey(bytes.fromhex(key)).verify(message, bytes.fromhex(signature))
            return True
    return False
