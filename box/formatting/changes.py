"""Labels and display lines for the entries of a diff's `files`."""

import os
import time
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from box.formatting import format_count

if TYPE_CHECKING:
    from box.models.files import FileDiff, ModeChange

NO_NEWLINE = "No line break at the end"
# None of these can run script, as SVG and HTML can.
_MEDIA_TYPES = {
    ".avif": "image/avif",
    ".bmp": "image/bmp",
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".pdf": "application/pdf",
    ".png": "image/png",
    ".webp": "image/webp",
}


class Line(NamedTuple):
    kind: str
    """The kind of a `HunkLine`, or `gap` for a separator."""
    text: str
    old: int | None = None
    new: int | None = None


def format_file_name(file: FileDiff) -> str:
    return f"{file.old_path} → {file.path}" if file.old_path else file.path


def format_status_counts(files: Iterable[FileDiff]) -> str:
    counts = Counter[str](file.status for file in files)
    statuses = (status for status in ("added", "modified", "deleted", "renamed") if counts[status])
    return ", ".join(f"{counts[status]:,} {status}" for status in statuses) or "No changes"


def describe_file(file: FileDiff, unit_size: int = 1) -> list[str]:
    """Return the details shown beside a file's name.

    `unit_size` is the number of unkept files in the unit of `file`.
    """
    old_target, target = (side.target if side else None for side in (file.before, file.after))
    details = []
    if target is not None:
        details.append(f"Link to {target}")
    if old_target not in (None, target):
        details.append(f"Was a link to {old_target}")
    if file.replaces_file:
        details.append("Replaces the file of that name")
    if file.mode:
        details.append(_describe_mode(file.mode, is_directory=file.path.endswith("/")))
    if file.modified_at is not None and file.before and not file.content_changed:
        details.append(f"Modification time set to {_format_mtime(file.modified_at)}")
    if unit_size > 1 and not file.kept:
        details.append(f"Goes with {format_count(unit_size - 1, 'other change')}")
    return details


def count_unit_sizes(files: Iterable[FileDiff]) -> Counter[str | None]:
    return Counter(file.unit for file in files if file.unit and not file.kept)


def _format_mtime(seconds: float) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds))
    except OSError, OverflowError:  # btrfs stores times whose year overflows an int
        return f"@{seconds:.0f}"


def _describe_mode(mode: ModeChange, *, is_directory: bool) -> str:
    before, after = int(mode.before or "644", 8), int(mode.after, 8)
    effects = {
        "executable": not is_directory and after & 0o111 and not before & 0o111,
        "no longer executable": not is_directory and before & 0o111 and not after & 0o111,
        "private": before & 0o077 and not after & 0o077,
        "no longer private": after & 0o077 and not before & 0o077,
    }
    summary = ", ".join(effect for effect, applies in effects.items() if applies)
    modes = f"{mode.before} → {mode.after}" if mode.before else mode.after
    return f"Mode {modes} ({summary})" if summary else f"Mode {modes}"


def get_viewable_media_type(path: str) -> str | None:
    """Return the media type of a PDF or image from the extension of `path`, or None."""
    return _MEDIA_TYPES.get(os.path.splitext(path)[1].lower())


def is_viewable(file: FileDiff) -> bool:
    """Return whether every version of `file` is a regular file with a PDF or image extension."""
    versions = filter(None, (file.before, file.after))
    return all(
        version.kind == "file" and get_viewable_media_type(version.path) for version in versions
    )


def build_display_lines(file: FileDiff) -> list[Line]:
    terminated = [line for hunk in file.hunks for line in hunk.lines if not line.no_newline]
    # A carriage return is shown only where lines differ in it, since it may be the change.
    suffix = "\r" if terminated and all(line.text.endswith("\r") for line in terminated) else ""
    lines = []
    for hunk in file.hunks:
        if max(hunk.old_start, hunk.new_start) > 1:
            lines.append(Line("gap", ""))
        for line in hunk.lines:
            lines.append(Line(line.kind, line.text.removesuffix(suffix), line.old, line.new))
            if line.no_newline:
                lines.append(Line("gap", NO_NEWLINE))
    return lines
