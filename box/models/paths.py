"""Validation of the paths and workspace names in requests."""

import os
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

MAX_PATH_BYTES = 3072
MAX_PATH_DEPTH = 128


def _validate_path(path: str) -> str:
    try:
        encoded = os.fsencode(path)
    except UnicodeEncodeError:
        raise ValueError("holds a character that no file name can") from None
    if b"\0" in encoded:
        raise ValueError("holds a NUL character")
    if len(encoded) > MAX_PATH_BYTES:
        raise ValueError(f"is longer than {MAX_PATH_BYTES} bytes")
    if any(len(name) > 255 for name in encoded.split(b"/")):
        raise ValueError("has a name longer than 255 bytes")
    return path


def normalize_relative_path(path: str) -> str:
    """Normalize `path`: `./a//b/` becomes `a/b`, and the root becomes the empty string."""
    names = [name for name in _validate_path(path).split("/") if name not in ("", ".")]
    if ".." in names:
        raise ValueError("must not contain `..`")
    if len(names) > MAX_PATH_DEPTH:
        raise ValueError(f"is more than {MAX_PATH_DEPTH} folders deep")
    return "/".join(names)


def _normalize_name(name: object) -> object:
    return name.strip().lower() if isinstance(name, str) else name


DirectoryPath = Annotated[str, AfterValidator(_validate_path)]
RelativePath = Annotated[str, AfterValidator(normalize_relative_path)]
WorkspaceName = Annotated[
    str, Field(pattern=r"^[a-z0-9][a-z0-9._-]{0,63}$"), BeforeValidator(_normalize_name)
]
