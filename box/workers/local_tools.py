"""The built-in agent's local tools. Their parameter names are the model's input schema."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

from box.workers import text_files
from box.workers.media import ContentBlock, ToolError, make_text_block, view_media
from box.workers.shell import MAX_OUTPUT_BYTES, run_command

_MAX_LINE_LENGTH = 2000
_REPLACEMENT_CHARACTER = "\ufffd"


def run_bash(command: str, timeout_seconds: float = 600) -> list[ContentBlock]:
    exit_status, output = run_command(command, float(timeout_seconds))
    if exit_status is None:
        raise ToolError(f"{output}\n[Stopped after {timeout_seconds} s]")
    if exit_status:
        raise ToolError(f"{output}\n[Exit status {exit_status}]")
    return [make_text_block(output)]


def view_file(
    path: str, first: int = 1, count: int | None = None, encoding: str | None = None
) -> list[ContentBlock]:
    file, first = Path(path).expanduser(), max(int(first), 1)
    if not file.is_file():
        raise ToolError(f"{path} is not a file. Use bash to list a folder.")
    if blocks := view_media(file, first, count):
        return blocks
    encoding = text_files.find_bom_encoding(text_files.read_sample(file)) or encoding or "utf-8"
    output_lines: list[str] = []
    output_length = 0
    with file.open(encoding=encoding, errors="replace") as text:
        for line_number, line in islice(enumerate(_read_truncated_lines(text), 1), first - 1, None):
            if "\0" in line:
                raise ToolError(f"{path} is not text, an image or a PDF. Try it with bash.")
            if len(output_lines) == count or output_length > MAX_OUTPUT_BYTES:
                output_lines.append(f"[More follows, from line {line_number}]")
                break
            output_lines.append(f"{line_number}\t{line.removeprefix(text_files.BOM)}")
            output_length += len(output_lines[-1])
    if any(_REPLACEMENT_CHARACTER in line for line in output_lines):
        problem = f"{_REPLACEMENT_CHARACTER} marks bytes of the file that are not {encoding}."
        output_lines.append(f"[{problem} {text_files.ENCODING_HINT}]")
    return [make_text_block("\n".join(output_lines))]


def write_file(path: str, text: str, encoding: str | None = None) -> list[ContentBlock]:
    text_files.write_text(Path(path).expanduser(), text, encoding or None)
    return [make_text_block(f"Wrote {path}.")]


def edit_file(path: str, old: str, new: str, encoding: str | None = None) -> list[ContentBlock]:
    text_files.replace_text(Path(path).expanduser(), old, new, encoding or None)
    return [make_text_block(f"Edited {path}.")]


def _read_truncated_lines(text: IO[str]) -> Iterator[str]:
    """Yield each line, truncated to `_MAX_LINE_LENGTH`, without reading all of it into memory."""
    while chunk := text.readline(_MAX_LINE_LENGTH + 1):
        line = chunk.removesuffix("\n")
        yield line if len(line) <= _MAX_LINE_LENGTH else f"{line[:_MAX_LINE_LENGTH]}…"
        while chunk and not chunk.endswith("\n"):
            chunk = text.readline(1 << 20)


def _define_tool(
    name: str, description: str, *required: str, **optional: tuple[str, str]
) -> dict[str, Any]:
    """`required` names string parameters. Each of `optional` is a (JSON type, description)."""
    properties = {key: {"type": "string"} for key in required}
    properties |= {
        key: {"type": json_type, "description": text} for key, (json_type, text) in optional.items()
    }
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"name": name, "description": description, "input_schema": schema}


_ENCODING_PARAMETER = ("string", "The file's encoding if it is not UTF-8, such as cp1252")
TOOLS: dict[str, Callable[..., list[ContentBlock]]] = {
    "bash": run_bash,
    "view": view_file,
    "write": write_file,
    "edit": edit_file,
}
TOOL_DEFINITIONS = [
    _define_tool(
        "bash",
        "Run a command in a new shell in /work, and get its output. Look for git, python3, jq, "
        "pdftotext, file, zip and tar.",
        "command",
        timeout_seconds=("integer", "600 if left out"),
    ),
    _define_tool(
        "view",
        "Look at a text file, an image or a PDF, a scanned one too.",
        "path",
        first=("integer", "The first line or page, from 1"),
        count=("integer", "How many lines or pages"),
        encoding=_ENCODING_PARAMETER,
    ),
    _define_tool(
        "write",
        "Make or replace a text file. A replaced file keeps its byte order mark and its CRLF line "
        "endings. Use bash to convert those.",
        "path",
        "text",
        encoding=_ENCODING_PARAMETER,
    ),
    _define_tool(
        "edit",
        "Replace `old`, which must appear once, with `new`.",
        "path",
        "old",
        "new",
        encoding=_ENCODING_PARAMETER,
    ),
]
