"""Disk encryption and factory reset."""

from typing import Literal

from pydantic import Field

from box.models.base import Model, Request


class Disk(Model):
    supported: bool = Field(description="False where the box does not run on the GurtOS image")
    encryption: Literal["tpm", "passphrase", "none"] = Field(
        "none", description="What unlocks the data partition. Unknown unless `supported`"
    )
    secure_boot: bool = False
    warning: str | None = Field(None, description="Why the TPM cannot unlock the disk, if so")


class ResetRequest(Request, title="ResetWish"):
    confirm: str = Field(max_length=300, description="The box's name, or its id")


class Resetting(Model):
    resetting: bool = Field(description="The machine restarts in a moment, and erases its data")
