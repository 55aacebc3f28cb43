"""A binary file's change, as `git diff --binary` writes it."""

import base64
import hashlib
import string
import zlib

# The first character of a line encodes its decoded length in bytes.
_LENGTHS = (string.ascii_uppercase + string.ascii_lowercase).encode()


def format_binary_hunk(old: bytes | None, new: bytes | None) -> bytes:
    """`old` is None for an added file, and `new` for a deleted one."""
    compressed = zlib.compress(new or b"", 1)
    rows = (
        compressed[offset : offset + len(_LENGTHS)]
        for offset in range(0, len(compressed), len(_LENGTHS))
    )
    lines = (b"%c%s\n" % (_LENGTHS[len(row) - 1], base64.b85encode(row, pad=True)) for row in rows)
    index = b"index %s..%s\n" % (_compute_blob_id(old), _compute_blob_id(new))
    return index + b"GIT binary patch\nliteral %d\n%s\n" % (len(new or b""), b"".join(lines))


def _compute_blob_id(content: bytes | None) -> bytes:
    if content is None:
        return b"0" * 40
    blob = b"blob %d\0%s" % (len(content), content)
    return hashlib.sha1(blob, usedforsecurity=False).hexdigest().encode()
