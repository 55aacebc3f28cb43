"""Converts images and PDFs to content blocks within the API's size limits."""

import base64
import io
import re
import shutil
import subprocess
from pathlib import Path
from typing import IO, Any

lazy from PIL import Image, ImageOps, UnidentifiedImageError

type ContentBlock = dict[str, Any]

_MAX_EDGE_PIXELS = 1568
_DEFAULT_PAGE_COUNT = 5
_MAX_PAGE_COUNT = 20
_MAX_INLINE_PDF_BYTES = 8 << 20
_MAX_PAGE_TEXT_LENGTH = 10_000


class ToolError(Exception):
    """A tool call failed. The message is returned to the model."""


def make_text_block(text: str) -> ContentBlock:
    # The API rejects blank text, and UTF-8 cannot encode lone surrogates.
    valid_text = text.encode(errors="replace").decode()
    return {"type": "text", "text": valid_text if valid_text.strip() else "[Empty]"}


def view_media(file: Path, first_page: int, page_count: int | None) -> list[ContentBlock] | None:
    """Return the content blocks for `file`, or None if it is neither an image nor a PDF."""
    with file.open("rb") as source:
        header = source.read(4096)
        if header.lstrip().startswith(b"%PDF-"):
            return _view_pdf(
                file, first_page, min(int(page_count or _DEFAULT_PAGE_COUNT), _MAX_PAGE_COUNT)
            )
        return _view_image(source, first_page) if b"\0" in header else None


def _view_image(source: IO[bytes], page: int) -> list[ContentBlock] | None:
    try:
        image = Image.open(source)
    except UnidentifiedImageError:
        return None
    total_pages = getattr(image, "n_frames", 1)
    image.seek(page - 1)
    image.thumbnail((_MAX_EDGE_PIXELS, _MAX_EDGE_PIXELS))
    oriented = ImageOps.exif_transpose(image).convert("RGBA")
    flattened = Image.alpha_composite(Image.new("RGBA", oriented.size, "white"), oriented)
    flattened.convert("RGB").save(jpeg := io.BytesIO(), "JPEG", quality=85)
    caption = [make_text_block(f"Page {page} of {total_pages}")] if total_pages > 1 else []
    return [*caption, _make_base64_block("image", "image/jpeg", jpeg.getvalue())]


def _view_pdf(file: Path, first_page: int, page_count: int) -> list[ContentBlock]:
    if not shutil.which("pdftoppm"):
        if file.stat().st_size > _MAX_INLINE_PDF_BYTES:
            raise ToolError("A PDF this large needs poppler-utils, which is not installed.")
        return [_make_base64_block("document", "application/pdf", file.read_bytes())]
    path = str(file.absolute())
    pdf_info = _run_poppler("pdfinfo", path)
    total_pages = int(re.findall(rb"^Pages: +(\d+)", pdf_info, re.MULTILINE)[-1])
    if first_page > total_pages:
        raise ToolError(f"Its last page is {total_pages}.")
    blocks = []
    for page in range(first_page, min(first_page + page_count, total_pages + 1)):
        page_options = ("-f", str(page), "-l", str(page))
        raw_text = _run_poppler("pdftotext", "-layout", *page_options, path, "-")
        text = raw_text.decode(errors="replace")[:_MAX_PAGE_TEXT_LENGTH].strip()
        jpeg = _run_poppler(
            "pdftoppm", "-jpeg", "-scale-to", str(_MAX_EDGE_PIXELS), *page_options, path
        )
        blocks.append(make_text_block(f"Page {page} of {total_pages}\n{text}"))
        blocks.append(_make_base64_block("image", "image/jpeg", jpeg))
    return blocks


def _run_poppler(*argv: str) -> bytes:
    result = subprocess.run(argv, capture_output=True, timeout=300)
    if result.returncode:
        raise ToolError(f"The PDF cannot be read: {result.stderr[-500:].decode(errors='replace')}")
    return result.stdout


def _make_base64_block(block_type: str, media_type: str, data: bytes) -> ContentBlock:
    source = {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}
    return {"type": block_type, "source": source}
