"""The soak's assertions."""

import reprlib
from collections.abc import Mapping


class InvariantError(Exception):
    """The box's behaviour differs from the model."""


def assert_equal(actual: object, expected: object, subject: str) -> None:
    if actual == expected:
        return
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        keys = sorted(key for key in {*actual, *expected} if actual.get(key) != expected.get(key))
        actual, expected = (
            {key: mapping.get(key) for key in keys} for mapping in (actual, expected)
        )
    formatter = reprlib.Repr()
    formatter.maxdict = formatter.maxlist = formatter.maxset = 12
    formatter.maxstring = formatter.maxother = 200
    raise InvariantError(
        f"{subject}: expected {formatter.repr(expected)}, got {formatter.repr(actual)}"
    )
