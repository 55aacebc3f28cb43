"""Changing a text file without changing its encoding, byte order mark or line endings.

An encoding is never guessed: it is the byte order mark's, the caller's, or UTF-8.
"""

import codecs
from pathlib import Path

from box.workers.media import ToolError

BOM = "\ufeff"
# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_BOM_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
_SAMPLE_BYTES = 1 << 20
ENCODING_HINT = "Pass its `encoding`, such as cp1252 or shift_jis."


def find_bom_encoding(data: bytes) -> str | None:
    return next((name for name in _BOM_ENCODINGS if data.startswith(BOM.encode(name))), None)


def read_sample(file: Path) -> bytes:
    """Return the start of `file`, or b"" if it is not a regular file."""
    if not file.is_file():
        return b""
    with file.open("rb") as stream:
        return stream.read(_SAMPLE_BYTES)


def replace_text(file: Path, old: str, new: str, encoding: str | None) -> None:
    """Replace the one occurrence of `old` with `new`. Every other byte of `file` stays."""
    data = file.read_bytes()
    encoding = find_bom_encoding(data) or encoding
    if encoding is None and not _is_utf8_text(data):
        # An ASCII edit is the same bytes in every encoding that extends ASCII.
        if b"\0" in data or not (old + new).isascii():
            raise ToolError(f"{file} is not UTF-8 text, so it was not changed. {ENCODING_HINT}")
        text, encoding = data.decode("ascii", "surrogateescape"), "ascii"
    else:
        encoding = encoding or "utf-8"
        text = _decode_losslessly(file, data, encoding)
    old, new = _match_line_endings(old, text), _match_line_endings(new, text)
    if (match_count := text.count(old)) != 1:
        raise ToolError(f"`old` must appear once in {file}, and appears {match_count} times.")
    if encoding == "ascii":
        _check_character_boundary(file, text, old)
    _encode_text(file, new, encoding)  # `surrogateescape` below must apply to old bytes only
    file.write_bytes(text.replace(old, new).encode(encoding, "surrogateescape"))


def write_text(file: Path, text: str, encoding: str | None) -> None:
    """Write `text` in the format of the file that it replaces. `encoding` can convert it."""
    sample = read_sample(file)
    bom_encoding = find_bom_encoding(sample)
    if not (encoding or bom_encoding or text.isascii() or _is_utf8_text(sample)):
        raise ToolError(
            f"{file} is not UTF-8 text, so it was not replaced. {ENCODING_HINT} "
            "Pass utf-8 to convert it."
        )
    encoding = codecs.lookup(encoding or bom_encoding or "utf-8").name
    if encoding == bom_encoding:
        text = BOM + text.removeprefix(BOM)
    text = _match_line_endings(text, sample.decode(bom_encoding or encoding, "replace"))
    data = _encode_text(file, text, encoding)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)


def _is_utf8_text(data: bytes) -> bool:
    try:
        # A sample can end inside a character.
        codecs.utf_8_decode(data, "strict", len(data) != _SAMPLE_BYTES)
    except UnicodeDecodeError:
        return False
    return b"\0" not in data


def _decode_losslessly(file: Path, data: bytes, encoding: str) -> str:
    if codecs.lookup(encoding).name != "utf-8" and not data.isascii() and _is_utf8_text(data):
        raise ToolError(f"{file} is UTF-8 and not {encoding}, so it was not changed.")
    try:
        text = data.decode(encoding)
        if text.encode(encoding) == data:
            return text
    except UnicodeError:
        pass
    raise ToolError(f"{file} is not valid {encoding}, so it was not changed.")


def _encode_text(file: Path, text: str, encoding: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        character = text[error.start]
        raise ToolError(f"{encoding} has no {character!r}, so {file} was not changed.") from None


def _check_character_boundary(file: Path, text: str, old: str) -> None:
    """In Shift JIS, Big5 and GBK, an ASCII byte after a non-ASCII one can be half a character."""
    offset = text.find(old)
    if offset > 0 and not text[offset - 1].isascii():
        raise ToolError(
            f"{file} is not UTF-8 text, and `old` may start inside a character, "
            f"so it was not changed. {ENCODING_HINT}"
        )


def _match_line_endings(text: str, existing_text: str) -> str:
    """Return `text` with CRLF line endings if most lines of `existing_text` have them."""
    if existing_text.count("\r\n") * 2 > existing_text.count("\n"):
        return text.replace("\r\n", "\n").replace("\n", "\r\n")
    return text
