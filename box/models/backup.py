"""Backup and restore."""

import unicodedata
from typing import Annotated

from pydantic import AfterValidator, Field

from box.models.base import Model, Query, Request, trim_secret

MIN_PASSPHRASE_LENGTH = 12
MAX_PASSPHRASE_LENGTH = 1024
PREVIEW_BYTES = 64 << 10
"""A preview needs only this many bytes from the start of a backup."""


def normalize_passphrase(text: str) -> str:
    """Normalize `text`, so that a passphrase is the same whether typed or read from a file."""
    return unicodedata.normalize("NFC", trim_secret(text))


def _validate_passphrase(text: str) -> str:
    if "\0" in text:
        raise ValueError("It contains NUL characters, as UTF-16 text does. Save it as UTF-8")
    if len(passphrase := normalize_passphrase(text)) < MIN_PASSPHRASE_LENGTH:
        raise ValueError(
            f"Use at least {MIN_PASSPHRASE_LENGTH} characters, such as five random words"
        )
    return passphrase


class BackupRequest(Request, title="BackupWish"):
    passphrase: Annotated[
        str,
        Field(max_length=MAX_PASSPHRASE_LENGTH, repr=False),
        AfterValidator(_validate_passphrase),
    ]


class BackupTicket(Model):
    id: str = Field(description="Valid once, for one minute, and only for its creator")


class BackupLabel(Model):
    box: str = Field(description="The id of the box that made it")
    name: str | None = None
    made_at: str
    version: str = Field(description="The GurtOS version")
    format: int = Field(description="The format version of the stored state")


class PreviewQuery(Query):
    size: int | None = Field(None, ge=0, description="The backup's size in bytes, for a disk check")


class RestoreQuery(PreviewQuery):
    replace: bool = Field(False, description="Erase the tasks, keys and files that the box has")


class RestorePreview(Model):
    backup: BackupLabel
    erases: list[str] = Field(description="Existing data. If not empty, `replace` is required")
    warning: str = Field("", description="A description of what a restore erases or replaces")


class Restored(Model):
    backup: BackupLabel
    owner: str | None = Field(description="The owner's account after the restore")
    fingerprint: str = Field(description="The certificate's SHA-256 after the restore")
    pin: str
