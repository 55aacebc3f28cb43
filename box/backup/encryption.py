"""The backup file format: a header, then a libsodium secretstream keyed by Argon2id. Blocks."""

import os
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from nacl import bindings as sodium
from nacl.exceptions import CryptoError
from nacl.pwhash import argon2id

from box.backup.archive.reader import ChunkReader
from box.errors import Invalid

MESSAGE_BYTES = 1 << 20

_MAGIC = b"GurtOS backup\n"
_VERSION = 1
# Magic, version, Argon2id's passes and MiB, its salt, and the stream's own header.
_HEADER = struct.Struct(">14sHII16s24s")
_LENGTH = struct.Struct(">I")
_PASSES, _MEBIBYTES = 3, 256
# Upper bounds, because the header is used before it can be authenticated.
_MAX_PASSES, _MAX_MEBIBYTES = 16, 1024
_TAG_MESSAGE = sodium.crypto_secretstream_xchacha20poly1305_TAG_MESSAGE
_TAG_FINAL = sodium.crypto_secretstream_xchacha20poly1305_TAG_FINAL
_OVERHEAD_BYTES = sodium.crypto_secretstream_xchacha20poly1305_ABYTES


@dataclass(frozen=True)
class Key:
    salt: bytes
    secret: bytes = field(repr=False)


def derive_new_key(passphrase: str) -> Key:
    salt = os.urandom(argon2id.SALTBYTES)
    return Key(salt, _derive_secret(passphrase, salt, _PASSES, _MEBIBYTES))


def encrypt_stream(key: Key, label: bytes, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the file. `label` is a separate first message, so a prefix suffices to read it."""
    state = sodium.crypto_secretstream_xchacha20poly1305_state()
    stream_header = sodium.crypto_secretstream_xchacha20poly1305_init_push(state, key.secret)
    header = _HEADER.pack(_MAGIC, _VERSION, _PASSES, _MEBIBYTES, key.salt, stream_header)

    def encrypt_message(message: bytes, tag: int = _TAG_MESSAGE) -> bytes:
        data = sodium.crypto_secretstream_xchacha20poly1305_push(state, message, header, tag)
        return _LENGTH.pack(len(data)) + data

    yield header + encrypt_message(label)
    buffered: list[bytes] = []
    size = 0
    for chunk in chunks:
        for start in range(0, len(chunk), MESSAGE_BYTES):
            part = chunk[start : start + MESSAGE_BYTES]
            if size + len(part) > MESSAGE_BYTES:
                yield encrypt_message(b"".join(buffered))
                buffered, size = [], 0
            buffered.append(part)
            size += len(part)
    yield encrypt_message(b"".join(buffered), _TAG_FINAL)


def decrypt_stream(passphrase: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the label, then the other messages. Only full iteration detects a truncated file."""
    file = ChunkReader(chunks)
    header, decrypt_message = _open_stream(passphrase, file)
    tag, offset = _TAG_MESSAGE, len(header)
    while tag != _TAG_FINAL:
        [size] = _LENGTH.unpack(file.read(_LENGTH.size))
        if not _OVERHEAD_BYTES <= size <= MESSAGE_BYTES + _OVERHEAD_BYTES:
            raise _build_altered_error(offset)
        try:
            message, tag = decrypt_message(file.read(size))
        except CryptoError:
            if offset > len(header):
                raise _build_altered_error(offset) from None
            problem = "The passphrase is wrong, or the backup's first bytes are damaged."
            raise Invalid("wrong_passphrase", problem) from None
        offset += _LENGTH.size + size
        yield message
    if not file.at_eof():
        raise _build_altered_error(offset)


def build_newer_backup_error() -> Invalid:
    return Invalid("newer_backup", "A newer GurtOS made this backup. Update this box first.")


def _open_stream(
    passphrase: str, file: ChunkReader
) -> tuple[bytes, Callable[[bytes], tuple[bytes, int]]]:
    if file.at_eof() or any(file.read(1)[0] != expected for expected in _MAGIC):
        raise Invalid("not_a_backup", "That file is not a GurtOS backup.")
    header = _MAGIC + file.read(_HEADER.size - len(_MAGIC))
    _, version, passes, mebibytes, salt, stream_header = _HEADER.unpack(header)
    if version > _VERSION:
        raise build_newer_backup_error()
    if not (0 < passes <= _MAX_PASSES and 0 < mebibytes <= _MAX_MEBIBYTES):
        raise _build_altered_error(len(_MAGIC))
    state = sodium.crypto_secretstream_xchacha20poly1305_state()
    secret = _derive_secret(passphrase, salt, passes, mebibytes)
    sodium.crypto_secretstream_xchacha20poly1305_init_pull(state, stream_header, secret)
    return header, lambda data: sodium.crypto_secretstream_xchacha20poly1305_pull(
        state, data, header
    )


def _derive_secret(passphrase: str, salt: bytes, passes: int, mebibytes: int) -> bytes:
    encoded = passphrase.encode(errors="surrogatepass")
    return argon2id.kdf(32, encoded, salt, passes, mebibytes << 20)


def _build_altered_error(offset: int) -> Invalid:
    message = f"The backup is damaged or altered after byte {offset}. Use another copy."
    return Invalid("altered_backup", message)
