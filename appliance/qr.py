"""Renders a QR code as lines of text, with two modules per character."""

import segno

# Keyed by (upper module is dark, lower module is dark). The terminal's background is dark.
_BLOCKS = {(0, 0): "█", (0, 1): "▀", (1, 0): "▄", (1, 1): " "}


def render_qr_code(text: str) -> list[str]:
    rows = [list(row) for row in segno.make_qr(text, error="l").matrix_iter(border=2)]
    rows.append([1] * len(rows))
    return [
        "".join(_BLOCKS[pair] for pair in zip(upper, lower, strict=True))
        for upper, lower in zip(rows[::2], rows[1::2], strict=True)
    ]
