"""Distinguishing an edit of git's index from a refresh.

Besides the staged entries, the index caches each file's inode number and timestamps.
`git status` rewrites that cache, and agents, shell prompts and editors run it frequently.
"""

import hashlib
import os
import re
import stat
import struct
from collections.abc import Iterator
from contextlib import suppress

from box.linux.fs.tree import FILE_FLAGS, closing_fd

_INDEX = re.compile(r"(?:\A|/)\.git/(?:(?:modules|worktrees)/.+/)?index\Z")
_MAX_INDEX_BYTES = 64 << 20
# The layout is that of gitformat-index(5).
_HEADER = struct.Struct(">4sII")
_EXTENSION = struct.Struct(">4sI")
_MODE_OFFSET, _OBJECT_ID_OFFSET = 24, 40
_EXTENDED_FLAG = 0x40
_CACHE_EXTENSIONS = (b"TREE", b"UNTR", b"FSMN", b"EOIE", b"IEOT")
_PREFIX_LENGTH = re.compile(rb"[\x80-\xff]*[\x00-\x7f]")


def is_index_path(path: str) -> bool:
    return _INDEX.search(path) is not None


def read_index(name: str, directory_fd: int | None = None) -> bytes:
    """Return b"" if `name` is not a regular file, or is larger than `_MAX_INDEX_BYTES`."""
    status = os.lstat(name, dir_fd=directory_fd)
    if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_INDEX_BYTES:
        return b""
    with closing_fd(os.open(name, FILE_FLAGS, dir_fd=directory_fd)) as fd:
        return os.pread(fd, status.st_size, 0)


def is_refresh(old: bytes, new: bytes) -> bool:
    return (
        old != new
        and (content := hash_staged_entries(old)) is not None
        and content == hash_staged_entries(new)
    )


def hash_staged_entries(index: bytes) -> bytes | None:
    """Return a digest of `index` without its caches, or None if it cannot be parsed."""
    for algorithm in ("sha1", "sha256"):
        size = hashlib.new(algorithm).digest_size
        body, checksum = index[:-size], index[-size:]
        # With index.skipHash, git writes zeros.
        if checksum in (bytes(size), hashlib.new(algorithm, body).digest()):
            with suppress(ValueError, IndexError, struct.error):
                digest = hashlib.sha256()
                for part in _iterate_non_cache_fields(body, size):
                    digest.update(b"%d %s" % (len(part), part))
                return digest.digest()
    return None


def _iterate_non_cache_fields(body: bytes, hash_size: int) -> Iterator[bytes]:
    signature, version, entry_count = _HEADER.unpack_from(body)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError(f"Unsupported git index: signature {signature!r}, version {version}")
    yield body[: _HEADER.size]
    offset = _HEADER.size
    for _ in range(entry_count):
        flags_offset = offset + _OBJECT_ID_OFFSET + hash_size
        name_offset = flags_offset + (4 if body[flags_offset] & _EXTENDED_FLAG else 2)
        if version == 4 and (shared := _PREFIX_LENGTH.match(body, name_offset)):
            name_offset = shared.end()
        end = body.index(b"\0", name_offset) + 1
        yield (
            body[offset + _MODE_OFFSET : offset + _MODE_OFFSET + 4]
            + body[offset + _OBJECT_ID_OFFSET : end]
        )
        offset = end if version == 4 else end + (offset - end) % 8
    while offset < len(body):
        kind, size = _EXTENSION.unpack_from(body, offset)
        end = offset + _EXTENSION.size + size
        if kind not in _CACHE_EXTENSIONS:
            yield body[offset:end]
        offset = end
    if offset > len(body):
        raise ValueError(f"Truncated git index: expected {offset} bytes, got {len(body)}")
