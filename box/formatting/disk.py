"""UI text for disk encryption, backup and factory reset."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from box.models.disk import Disk

HOME_IS_NOT_SAVED = "/home is not saved. Back up your own folders separately."
RESET_ERASES = (
    "A reset erases all tasks, keys, settings and paired devices, and all of /home. "
    "It cannot be undone."
)
AFTER_RESET = (
    "Afterwards the box has a new identity, and asks its set-up questions at its screen or takes "
    "them from a seed."
)


class Encryption(NamedTuple):
    label: str
    meaning: str
    protects: bool


_ENCRYPTION_BY_METHOD = {
    "tpm": Encryption("Encrypted", "This computer's security chip (TPM) unlocks it.", True),
    "passphrase": Encryption("Encrypted", "Your passphrase unlocks it at each start.", True),
    "none": Encryption(
        "Not encrypted",
        "Whoever takes this computer or its disk can read your files and keys.",
        False,
    ),
}
_UNKNOWN_ENCRYPTION = Encryption(
    "Unknown",
    "This box does not run on GurtOS, so it cannot tell whether its disk is encrypted, and has no "
    "factory reset.",
    False,
)


def describe_encryption(disk: Disk) -> Encryption:
    return _ENCRYPTION_BY_METHOD[disk.encryption] if disk.supported else _UNKNOWN_ENCRYPTION
