"""Styled output lines. `render_line` escapes their content, and alone emits ANSI sequences."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
lazy import textwrap

from box.formatting import escape_single_line

_COLUMN_GAP = "  "
_MIN_WIDTH = 12

type Line = Sequence[str]
"""The parts of one output line, each plain or styled."""


class _StyledText(str):
    style: Style


class _WrappableLine(list[str]):
    pass


class Style:
    def __init__(self, code: str) -> None:
        self.code = code

    def __call__(self, text: str) -> str:
        styled = _StyledText(text)
        styled.style = self
        return styled


plain, bold, dim = Style(""), Style("1"), Style("2")
red, green, yellow, blue, cyan = Style("31"), Style("32"), Style("33"), Style("34"), Style("36")


def render_line(line: Line, *, colour: bool) -> str:
    parts = (
        (escape_single_line(part), _get_style(part).code if colour else "") for part in line if part
    )
    return "".join(f"\x1b[{code}m{text}\x1b[0m" if code else text for text, code in parts)


def format_paragraph(text: str, prefix: str = "", style: Style = plain) -> list[Line]:
    """Split `text` into lines indented to `prefix`, so it cannot imitate the command's output."""
    first, *rest = re.split(r"\r?\n", text.strip("\r\n").expandtabs(4))
    indent = " " * get_display_width(prefix)
    return [
        _WrappableLine([prefix, style(first)]),
        *(_WrappableLine([indent, style(line)]) for line in rest),
    ]


def wrap_line(line: Line, max_width: int) -> list[Line]:
    """Word-wrap a line from `format_paragraph` to `max_width`. Other lines are unchanged."""
    if not isinstance(line, _WrappableLine) or sum(map(get_display_width, line)) <= max_width:
        return [line]
    prefix, text = line
    text_width = max(max_width - get_display_width(prefix), _MIN_WIDTH)
    pieces = textwrap.wrap(
        escape_single_line(text), text_width, break_on_hyphens=False, break_long_words=False
    )
    return format_paragraph("\n".join(pieces), prefix, _get_style(text))


def get_display_width(text: str) -> int:
    escaped = escape_single_line(text)
    return len(escaped) if escaped.isascii() else sum(map(_get_cell_count, escaped))


def truncate_line(line: Line, max_width: int) -> Line:
    if sum(map(get_display_width, line)) <= max_width:
        return line
    truncated: list[str] = []
    for part in line:
        escaped = escape_single_line(part)
        for index, character in enumerate(escaped):
            if (max_width := max_width - _get_cell_count(character)) < 1:
                return [*truncated, _get_style(part)(escaped[:index] + "…")]
        truncated.append(part)
    return truncated


def format_table(
    headings: Sequence[str],
    rows: Iterable[Line],
    max_width: int | None,
    shrinkable: Sequence[str] = (),
) -> list[Line]:
    """Align `rows`, truncating the `shrinkable` columns, widest first, to fit `max_width`."""
    cells = [[dim(heading) for heading in headings], *rows]
    widths = [max(map(get_display_width, column)) for column in zip(*cells, strict=True)]
    shrinkable_indexes = [headings.index(heading) for heading in shrinkable]
    excess = (
        sum(widths) + len(_COLUMN_GAP) * (len(widths) - 1) - max_width
        if max_width and shrinkable_indexes
        else 0
    )
    for _ in range(excess):
        widest = max(shrinkable_indexes, key=widths.__getitem__)
        widths[widest] -= widths[widest] > _MIN_WIDTH
    lines: list[Line] = []
    for row in cells:
        line = []
        for cell, column_width in zip(row, widths, strict=True):
            (escaped,) = truncate_line([cell], column_width)
            line += [escaped, " " * (column_width - get_display_width(escaped)) + _COLUMN_GAP]
        lines.append(line[:-1])
    return lines


def _get_style(part: str) -> Style:
    return part.style if isinstance(part, _StyledText) else plain


def _get_cell_count(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1
