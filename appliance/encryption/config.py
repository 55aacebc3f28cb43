"""Resolves the encryption settings from the seed, and prompts for any that it omits."""

import re
from dataclasses import dataclass, field

from appliance.console import Console
from appliance.encryption.recovery import generate_recovery_key
from appliance.errors import ApplianceError
from appliance.qr import render_qr_code

ENCRYPTION_KINDS = ("tpm", "passphrase", "none")
_MIN_PASSPHRASE_LENGTH = 12


@dataclass(frozen=True)
class EncryptionConfig:
    kind: str | None = None
    passphrase: str | None = field(default=None, repr=False)
    recovery_key: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class MachineInfo:
    # The reason that the TPM cannot seal the key, or None if it can.
    tpm_error: str | None
    secure_boot: bool
    is_server: bool


def validate_passphrase(passphrase: str) -> str:
    # The initrd prompts for the passphrase before a keyboard layout is loaded.
    if not re.fullmatch(f"[ -~]{{{_MIN_PASSPHRASE_LENGTH},256}}", passphrase):
        raise ApplianceError(
            f"A passphrase is {_MIN_PASSPHRASE_LENGTH} to 256 characters of a US keyboard."
        )
    return passphrase


def resolve_encryption_config(
    console: Console, machine: MachineInfo, seed_config: EncryptionConfig | None
) -> EncryptionConfig:
    """Complete `seed_config`, which is None without a seed.

    Encryption is disabled only if the seed or the user explicitly requests it.
    """
    requested = seed_config or EncryptionConfig()
    kind = requested.kind or ("passphrase" if requested.passphrase else None)
    if kind == "tpm" and machine.tpm_error:
        raise ApplianceError(f"The seed asks for the TPM, but {machine.tpm_error}.")
    if kind is None:
        kind = (
            "tpm" if seed_config and not machine.tpm_error else _prompt_for_kind(console, machine)
        )
    if kind == "none":
        return EncryptionConfig(kind)
    passphrase = (
        (requested.passphrase or _prompt_for_passphrase(console)) if kind == "passphrase" else None
    )
    return EncryptionConfig(
        kind, passphrase, requested.recovery_key or _generate_and_display_recovery_key(console)
    )


def _prompt_for_kind(console: Console, machine: MachineInfo) -> str:
    console.write_lines("")
    if machine.tpm_error is None:
        console.write_lines(
            "Your data will be encrypted. The TPM can unlock it each time GurtOS starts."
        )
        if not machine.secure_boot:
            console.write_lines(
                "Secure Boot is off. Turning it on later takes the recovery key, once."
            )
        prompt = "Press Enter to use the TPM, or type passphrase to use one instead:"
        kinds_by_response = {"": "tpm", "tpm": "tpm", "passphrase": "passphrase"}
    else:
        console.write_lines(f"The disk cannot unlock by itself, because {machine.tpm_error}.")
        if not machine.is_server:
            return "passphrase"
        console.write_lines(
            "  passphrase   Encrypted. Someone must type it here at every start.",
            "  unencrypted  Starts by itself. Whoever takes the disk can read all of it.",
        )
        prompt = "Type passphrase or unencrypted:"
        kinds_by_response = {"passphrase": "passphrase", "unencrypted": "none"}
    while (response := console.read_line(prompt).lower()) not in kinds_by_response:
        pass
    return kinds_by_response[response]


def _prompt_for_passphrase(console: Console) -> str:
    console.write_lines("", "You will type it at every start, on a US keyboard layout as now.")
    while True:
        try:
            passphrase = validate_passphrase(console.read_line("Choose a passphrase:", secret=True))
        except ApplianceError as error:
            console.write_lines(str(error))
            continue
        if console.read_line("Type it again:", secret=True) == passphrase:
            return passphrase
        console.write_lines("The two differ.")


def _generate_and_display_recovery_key(console: Console) -> str:
    key = generate_recovery_key()
    screen = [
        "This recovery key opens your data when nothing else does. It is shown only now.",
        "Keep it away from this computer.",
        key,
        *render_qr_code(key),
    ]
    console.replace_screen(screen)
    while console.read_line("Type saved once you have saved it:").lower() != "saved":
        console.replace_screen(screen)
    console.replace_screen([])
    return key
