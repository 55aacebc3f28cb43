"""Exit codes, and the mapping from errors to them."""

from enum import IntEnum

from box.client import Refused, Unreachable, Untrusted
from box.errors import BoxError, Invalid


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    CONFLICTS = 3
    TASK_FAILED = 4
    NOT_FOUND = 5
    NOT_ALLOWED = 6
    UNREACHABLE = 7
    CONFIRMATION_REQUIRED = 8
    INTERRUPTED = 130
    PIPE_CLOSED = 141


class UsageError(Invalid):
    def __init__(self, message: str) -> None:
        super().__init__("usage", message)


class DeclinedError(BoxError):
    def __init__(self) -> None:
        super().__init__("declined", "Nothing was changed.")


_HTTP_EXIT_CODES = {
    400: ExitCode.USAGE,
    401: ExitCode.NOT_ALLOWED,
    403: ExitCode.NOT_ALLOWED,
    404: ExitCode.NOT_FOUND,
}


def get_exit_code(error: BoxError) -> ExitCode:
    if isinstance(error, Unreachable | Untrusted):
        return ExitCode.UNREACHABLE
    if error.code == "confirmation_required":
        return ExitCode.CONFIRMATION_REQUIRED
    if isinstance(error, Refused):
        return (
            ExitCode.CONFLICTS
            if error.conflicts
            else _HTTP_EXIT_CODES.get(error.http_status, ExitCode.FAILED)
        )
    return _HTTP_EXIT_CODES.get(error.status, ExitCode.FAILED)
