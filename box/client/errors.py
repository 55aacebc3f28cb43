"""The exceptions that the client raises."""

from collections.abc import Sequence

from box.client import models
from box.errors import BoxError


class ClientError(BoxError):
    """A failed request. `code` is stable, and `error` is a message for the user."""

    def __init__(self, code: str, error: str, **details: object) -> None:
        super().__init__(code, error, **details)
        self.error = error

    @property
    def changed_nothing(self) -> bool:
        """True if the request certainly had no effect; False if its effect is unknown."""
        return isinstance(self, Unusable | Untrusted) or self.code in ("not_running", "unreachable")

    @property
    def is_auth_error(self) -> bool:
        return isinstance(self, Refused) and self.http_status in (401, 403)


class Unusable(ClientError):
    """An address, token, fingerprint or name is invalid. No request was sent."""

    status = 400


class Refused(ClientError):
    """The service returned an error response."""

    def __init__(
        self,
        http_status: int,
        code: str,
        error: str,
        conflicts: Sequence[str] = (),
        warnings: Sequence[models.changes.ChangeWarning] = (),
    ) -> None:
        self.http_status = http_status
        self.conflicts = list(conflicts)
        self.warnings = list(warnings)
        """The warnings that require `Client.keep(confirm=True)`."""
        details = {
            "conflicts": self.conflicts,
            "warnings": [item.model_dump() for item in warnings],
        }
        super().__init__(code, error, **{key: value for key, value in details.items() if value})

    @property
    def changed_nothing(self) -> bool:
        return self.http_status != 500


class Unreachable(ClientError):
    """No complete response was received. A retry may succeed."""


class Untrusted(ClientError):
    """The server's certificate is not the pinned one. No request was sent."""
