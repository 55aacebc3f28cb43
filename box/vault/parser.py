"""Parsing and editing `vault.env`, with the syntax variations of hand-written files."""

import io
import re

from dotenv.parser import Binding, parse_stream

_BOM = "\ufeff"
_NEEDS_NO_QUOTES = re.compile(r"[\w@%+=:,./-]+", re.ASCII)
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r"})
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_ASSIGNMENT = re.compile(
    r"""(?P<before>\s*(?:export[ \t]+)?)[^=]*=
        (?:(?P<quoted>\s*'(?:\\.|[^'\\])*' | \s*"(?:\\.|[^"\\])*") | .*?(?=\s\#|\r|\n|\Z))
        [^\S\r\n]*(?P<comment>\#[^\r\n]*)?(?P<end>\r\n|\r|\n|)""",
    re.VERBOSE | re.DOTALL,
)


def parse_values(text: str) -> dict[str, str]:
    """Return values by uppercase name. A name's last line wins, and an empty value unsets it."""
    # Earlier versions stored a key file's byte order mark as part of the value.
    parsed = {
        name: (binding.value or "").removeprefix(_BOM)
        for binding in _parse_bindings(text)
        if (name := _get_name(binding)) and not has_ambiguous_comment(binding)
    }
    return {name: value for name, value in parsed.items() if value}


def get_line_number(binding: Binding) -> int:
    """Return the line of `binding`. dotenv's own number includes the preceding blank lines."""
    original = binding.original.string
    return binding.original.line + original.removesuffix(original.lstrip()).count("\n")


def find_invalid_lines(text: str) -> list[int]:
    return [
        get_line_number(binding)
        for binding in _parse_bindings(text)
        if binding.error
        or (binding.key and not _get_name(binding))
        or has_ambiguous_comment(binding)
    ]


def get_undelimited_comment(binding: Binding) -> str:
    """Return the comment after the value, or "" if closing quotes and a space set it apart."""
    parts = _ASSIGNMENT.fullmatch(binding.original.string) if binding.key else None
    if not (parts and parts["comment"]):
        return ""
    is_delimited = parts["quoted"] and parts.end("quoted") < parts.start("comment")
    return "" if is_delimited else parts["comment"]


def has_ambiguous_comment(binding: Binding) -> bool:
    """Return True for a value like `several words #9`, whose `#9` may be part of the phrase."""
    comment = get_undelimited_comment(binding)
    return " " in (binding.value or "") and bool(comment[1:2].strip())


def set_value(text: str, name: str, value: str | None) -> str:
    """Return `text` with `name` set, or removed if `value` is None. Other lines are preserved."""
    assignment = None if value is None else f"{name}={_quote_value(value)}"
    result = _BOM if text.startswith(_BOM) else ""
    for binding in _parse_bindings(text):
        original = binding.original.string
        parts = _ASSIGNMENT.fullmatch(original) if _get_name(binding) == name else None
        if parts is None:
            result += original
        elif assignment:
            comment = f" {parts['comment']}" if parts["comment"] else ""
            result += parts["before"] + assignment + comment + parts["end"]
            assignment = None
        else:
            result += original.removesuffix(original.lstrip()).rstrip(" \t")
    if assignment:
        newline = "\r\n" if "\r\n" in text else "\n"
        needs_newline = result.removeprefix(_BOM) and not result.endswith(("\n", "\r"))
        result += (newline if needs_newline else "") + assignment + newline
    return result


def _parse_bindings(text: str) -> list[Binding]:
    return list(parse_stream(io.StringIO(text.removeprefix(_BOM), newline="")))


def _get_name(binding: Binding) -> str | None:
    is_assignment = binding.value is not None and _NAME.fullmatch(binding.key or "")
    return binding.key.upper() if binding.key and is_assignment else None


def _quote_value(value: str) -> str:
    return value if _NEEDS_NO_QUOTES.fullmatch(value) else f'"{value.translate(_ESCAPES)}"'
