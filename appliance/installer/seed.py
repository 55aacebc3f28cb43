"""Parses a seed: the KEY=value configuration of an unattended installation."""

import io
import re
from dataclasses import dataclass

from dotenv.parser import Binding, parse_stream

from appliance.encryption.config import ENCRYPTION_KINDS, EncryptionConfig, validate_passphrase
from appliance.encryption.recovery import parse_recovery_key
from appliance.errors import ApplianceError
from box.auth.devices import SEED_TOKEN
from box.errors import Invalid
from box.models.base import validate_request
from box.models.settings import Settings
from box.models.update import FeedRequest
from box.vault.parser import get_line_number, get_undelimited_comment

# The name of the credential, and of the file on a volume.
CREDENTIAL = "gurtos.seed"
VOLUME_LABEL = "GURTOS-SEED"
MAX_SEED_BYTES = 65_536
SEED_KEYS = ("DISK", "NAME", "TOKEN", "FEED", "ENCRYPTION", "PASSPHRASE", "RECOVERY_KEY")


@dataclass(frozen=True)
class Seed:
    disk: str
    name: str | None = None
    token: str | None = None
    feed: str | None = None
    encryption: str | None = None
    passphrase: str | None = None
    recovery_key: str | None = None

    @property
    def encryption_config(self) -> EncryptionConfig:
        return EncryptionConfig(self.encryption, self.passphrase, self.recovery_key)


def parse_seed(content: bytes) -> Seed:
    values = _parse_assignments(content)
    if "DISK" not in values:
        raise ApplianceError("The seed has no DISK key. Add a line such as DISK=/dev/sda.")
    token = values.get("TOKEN")
    if token and not SEED_TOKEN.fullmatch(token):
        raise ApplianceError("The seed's TOKEN must be 20 to 512 letters, digits and ._~+/=-")
    try:
        name = validate_request({"name": values.get("NAME")}, Settings).name
        feed = validate_request({"feed": values.get("FEED")}, FeedRequest).feed
    except Invalid as error:
        raise ApplianceError(f"The seed has an invalid {error}") from None
    return Seed(values["DISK"], name, token, feed, *_parse_encryption_values(values))


def _parse_encryption_values(values: dict[str, str]) -> tuple[str | None, str | None, str | None]:
    kind = values.get("ENCRYPTION", "").lower() or None
    passphrase, key = values.get("PASSPHRASE"), values.get("RECOVERY_KEY")
    if kind not in (None, *ENCRYPTION_KINDS):
        raise ApplianceError(f"The seed's ENCRYPTION must be one of {', '.join(ENCRYPTION_KINDS)}.")
    if passphrase and kind not in (None, "passphrase"):
        raise ApplianceError(f"The seed has a PASSPHRASE, which conflicts with ENCRYPTION={kind}.")
    if key and kind == "none":
        raise ApplianceError("The seed has a RECOVERY_KEY, which conflicts with ENCRYPTION=none.")
    try:
        return kind, passphrase and validate_passphrase(passphrase), key and parse_recovery_key(key)
    except ApplianceError as error:
        raise ApplianceError(f"The seed is invalid. {error}") from None


def _parse_assignments(content: bytes) -> dict[str, str]:
    if len(content) > MAX_SEED_BYTES:
        raise ApplianceError(f"The seed is larger than {MAX_SEED_BYTES} bytes.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ApplianceError("The seed is not UTF-8 text. Save it with UTF-8 encoding.") from None
    values = {}
    for line in parse_stream(io.StringIO(text, newline=None)):
        if ambiguity := _find_ambiguity(line):
            raise ApplianceError(
                f"Line {get_line_number(line)} of the seed is ambiguous: {ambiguity}"
            )
        value = (line.value or "").strip()
        if line.error or (line.key and not value):
            raise ApplianceError(f"Line {get_line_number(line)} of the seed is not KEY=value.")
        if line.key:
            key = line.key.upper()
            if key not in SEED_KEYS:
                known_keys = ", ".join(SEED_KEYS)
                raise ApplianceError(
                    f"The seed has the unknown key {line.key!r}. Valid keys: {known_keys}."
                )
            if key in values:
                raise ApplianceError(f"The seed sets {key} twice.")
            values[key] = value
    return values


def _find_ambiguity(line: Binding) -> str | None:
    """Return why `line.value` may differ from what was typed. The text never quotes a value."""
    key, value = (line.key or "").upper(), line.value or ""
    comment = get_undelimited_comment(line)
    # Only these two values can contain " #". In a name, "# " still starts a comment.
    if (key == "PASSPHRASE" and comment) or (key == "NAME" and comment[1:2].strip()):
        return (
            f"a # may be part of {key} or start a comment. "
            "Put the whole value in quotes, and a comment on its own line."
        )
    if re.search(r"[\a\b\f\n\r\t\v]", value):
        return (
            f"{key} contains a control character, from an unclosed quote or an escape such as "
            r"\n. In double quotes, write a backslash as \\."
        )
    # A shell reads this as two backslashes, and the parser as one.
    if re.match(r"[^=]*=\s*'(?:\\.|[^'\\])*?\\\\", line.original.string) and key:
        return rf"{key} has \\ in single quotes. Use double quotes, and \\ for each backslash."
    return None
