"""Encoding and decoding pax headers, with xattrs and sparse files in GNU tar's format.

`tarfile` cannot write sparse files, rounds timestamps, and caches every member that it reads.
"""

import os
import re
import tarfile
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from urllib.parse import quote, unquote_to_bytes

from box.backup.archive.reader import ChunkReader
from box.errors import TooLarge
from box.linux.fs.metadata import Metadata

FILE, DIRECTORY, SYMLINK, HARDLINK = (
    tarfile.REGTYPE,
    tarfile.DIRTYPE,
    tarfile.SYMTYPE,
    tarfile.LNKTYPE,
)
WHITEOUT, FIFO = tarfile.CHRTYPE, tarfile.FIFOTYPE
END_OF_ARCHIVE = bytes(2 * tarfile.BLOCKSIZE)

_MAX_HEADER_BYTES = 16 << 20
_XATTR_PREFIX = "SCHILY.xattr."
_MTIME_PATTERN = re.compile(rb"-?\d{1,19}(\.\d{1,9})?")
# chown(2) treats 0xFFFFFFFF as "unchanged".
_VALID_IDS = range(0xFFFFFFFF)

type Extent = tuple[int, int]
"""An offset and a length."""


@dataclass(frozen=True, slots=True)
class Member:
    path: str
    kind: bytes
    metadata: Metadata
    target: str = ""
    size: int = 0
    extents: tuple[Extent, ...] = ()
    """The data ranges that follow the header. The rest of the file is holes."""

    @property
    def stored_size(self) -> int:
        return sum(length for _, length in self.extents)


def get_padding(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)


def encode_header(member: Member) -> bytes:
    metadata = member.metadata
    fields: dict[str, object] = {"path": member.path, "size": member.stored_size}
    fields |= {"uid": metadata.uid, "gid": metadata.gid}
    fields["mtime"] = f"{Decimal(metadata.mtime_ns or 0).scaleb(-9):f}"
    if member.target:
        fields["linkpath"] = member.target
    if member.stored_size != member.size:
        extents = [*member.extents, (member.size, 0)]
        fields |= {"GNU.sparse.size": member.size, "GNU.sparse.numblocks": len(extents)}
        fields["GNU.sparse.map"] = ",".join(f"{start},{length}" for start, length in extents)
    records = b"".join(
        [_encode_record(key, os.fsencode(str(value))) for key, value in fields.items()]
        + [
            _encode_record(_XATTR_PREFIX + quote(os.fsencode(name)), bytes.fromhex(value))
            for name, value in metadata.xattrs.items()
        ]
    )
    if len(records) > _MAX_HEADER_BYTES:
        message = f"The xattrs of {member.path} exceed {_MAX_HEADER_BYTES >> 20} MiB."
        raise TooLarge("too_large", message)
    pax_header = _encode_block(tarfile.XHDTYPE, len(records), 0)
    return (
        pax_header
        + records
        + get_padding(len(records))
        + _encode_block(member.kind, 0, metadata.mode)
    )


def read_header(archive: ChunkReader) -> Member | None:
    """Return None at the end of `archive`. Raise ValueError if the header is malformed."""
    block = archive.read(tarfile.BLOCKSIZE)
    if not any(block):
        return None
    try:
        pax_header = _decode_block(block)
        if pax_header.type != tarfile.XHDTYPE or not 0 < pax_header.size <= _MAX_HEADER_BYTES:
            raise ValueError("an entry has no pax header")
        fields = _parse_records(archive.read(pax_header.size))
        archive.read(len(get_padding(pax_header.size)))
        return _parse_member(_decode_block(archive.read(tarfile.BLOCKSIZE)), fields)
    except (tarfile.HeaderError, LookupError) as error:
        raise ValueError("an entry's header is malformed") from error


def _parse_member(info: tarfile.TarInfo, fields: dict[str, bytes]) -> Member:
    path, target = os.fsdecode(fields["path"]), os.fsdecode(fields.get("linkpath", b""))
    size = int(fields.get("GNU.sparse.size", fields["size"]))
    numbers = [int(n) for n in fields.get("GNU.sparse.map", b"0," + fields["size"]).split(b",")]
    extents = tuple(zip(numbers[::2], numbers[1::2], strict=True))
    boundaries = [
        0,
        *(boundary for start, length in extents for boundary in (start, start + length)),
        size,
    ]
    if boundaries != sorted(boundaries):
        raise ValueError(f"the extents of {path!r} overlap or exceed its size {size}")
    return Member(path, info.type, _parse_metadata(info.mode, fields), target, size, extents)


def _parse_metadata(mode: int, fields: dict[str, bytes]) -> Metadata:
    uid, gid, seconds = int(fields["uid"]), int(fields["gid"]), fields["mtime"]
    if not (uid in _VALID_IDS and gid in _VALID_IDS and _MTIME_PATTERN.fullmatch(seconds)):
        raise ValueError("an entry's uid, gid or mtime is malformed")
    xattrs = {
        os.fsdecode(unquote_to_bytes(key.removeprefix(_XATTR_PREFIX))): value.hex()
        for key, value in fields.items()
        if key.startswith(_XATTR_PREFIX)
    }
    return Metadata(uid, gid, mode, int(Decimal(seconds.decode()).scaleb(9)), xattrs)


# An archive has few distinct header blocks, and `tarfile` processes each slowly.
@lru_cache(maxsize=512)
def _decode_block(block: bytes) -> tarfile.TarInfo:
    return tarfile.TarInfo.frombuf(block, "utf-8", "replace")


@lru_cache(maxsize=512)
def _encode_block(kind: bytes, size: int, mode: int) -> bytes:
    info = tarfile.TarInfo("entry")
    info.type, info.size, info.mode = kind, size, mode
    return info.tobuf(tarfile.USTAR_FORMAT)


def _encode_record(key: str, value: bytes) -> bytes:
    """Return `<length> <key>=<value>` and a newline. The length includes its own digits."""
    body = b" %s=%s\n" % (key.encode(), value)
    digits = len(str(len(body) + len(str(len(body)))))
    return b"%d%s" % (len(body) + digits, body)


def _parse_records(records: bytes) -> dict[str, bytes]:
    fields, start = {}, 0
    while start < len(records):
        space = records.index(b" ", start)
        end = start + int(records[start:space])
        if not space < end <= len(records):
            raise ValueError("an entry's header is malformed")
        key, _, value = records[space + 1 : end - 1].partition(b"=")
        fields[key.decode()], start = value, end
    return fields
