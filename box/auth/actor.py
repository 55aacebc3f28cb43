"""The authenticated caller of an operation."""

from dataclasses import dataclass

from box.errors import Forbidden


@dataclass(frozen=True)
class Actor:
    name: str
    """Logged as the event's `who`."""
    is_owner: bool

    def require_owner(self) -> None:
        if not self.is_owner:
            message = "Only the owner can do that: on the box, or from a device paired as theirs."
            raise Forbidden("owner_only", message)
