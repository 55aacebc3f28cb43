"""User-facing errors. Each class has an HTTP status, and each instance a stable `code`."""

import errno
from typing import ClassVar


class BoxError(Exception):
    status: ClassVar[int] = 500

    def __init__(self, code: str, message: str, **details: object) -> None:
        super().__init__(message)
        self.code = code
        self.body = {"error": message, "code": code, **details}


class CannotStart(BoxError):
    """The host or the stored state prevents the service from starting."""


class Invalid(BoxError):
    status = 400


class Unauthenticated(BoxError):
    status = 401


class Forbidden(BoxError):
    status = 403


class NotFound(BoxError):
    status = 404


class Conflict(BoxError):
    status = 409


class TooLarge(BoxError):
    status = 413


class TooMany(BoxError):
    status = 429


class DiskFull(BoxError):
    status = 507

    def __init__(self, message: str) -> None:
        super().__init__(
            "disk_full", f"{message} Undo tasks that you no longer need, or free space."
        )


def is_disk_full(error: BaseException) -> bool:
    is_out_of_space = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    return is_out_of_space or isinstance(error, DiskFull)
