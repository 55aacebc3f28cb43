"""Paired devices, pairing codes and the TLS certificate."""

from typing import Annotated

from pydantic import Field, StringConstraints

from box.models.base import Model, Request

DeviceName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class Device(Model):
    id: str
    name: str
    owner: bool = Field(description="Whether it was paired as the owner's")
    paired_at: str
    revoked: bool = False
    revoked_at: str | None = None


class PairingCodeRequest(Request, title="PairingWish"):
    owner: bool = Field(False, description="Give the device the owner's permissions")


class PairingCode(Model):
    code: str = Field(examples=["K7QM-2XWD-9HTC"])
    owner: bool
    expires_at: str
    expires_in: int = Field(description="Seconds, for callers whose clock differs from the box's")
    fingerprint: str = Field(description="SHA-256 of the box's certificate, as `AB:CD:…`")
    pin: str = Field(description="Its public key, as curl's `--pinnedpubkey` takes it")
    address: str | None = Field(None, description="The box's URL for other devices, if any")

    @property
    def link(self) -> str | None:
        """The code is in the URL fragment, so it never appears in a request or a proxy's log."""
        return self.address and f"{self.address}/pair#{self.code}"


class PairDeviceRequest(Request, title="Pairing"):
    code: str = Field(max_length=100, description="Case, dashes and spaces do not matter")
    name: DeviceName


class Paired(Model):
    token: str = Field(description="Returned only once. Send it as `Authorization: Bearer`")
    device: Device


class Identity(Model):
    """The caller's identity."""

    owner: bool
    device: Device | None = Field(description="None for a local caller with no token")


class Certificate(Model):
    fingerprint: str = Field(description="Its SHA-256, as `AB:CD:…`")
    pin: str = Field(description="Its public key, as curl's `--pinnedpubkey` takes it")
    supplied: bool = Field(description="True for a custom certificate, false for self-signed")


class CustomCertificate(Request, title="OwnCertificate"):
    certificate: str = Field(max_length=65_536, description="PEM, followed by its chain")
    key: str = Field(max_length=65_536, description="PEM, with no passphrase")
