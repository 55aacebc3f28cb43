"""Rendering a change list as a unified diff that `git apply` accepts."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from box.changes.diff.binary_hunk import format_binary_hunk
from box.changes.diff.comparison import ContentComparer
from box.changes.manifest import Change, Entry, get_move_sources
from box.models.changes import Skipped

MAX_PATCH_BYTES = 4 << 20
# Unquoted, git would take a space before a slash for the separator between two names.
_NEEDS_QUOTING = re.compile(rb'[\x00-\x1f"\\\x7f]| /')
# git refuses a whole patch that touches such a path, so these sections become comments.
_GIT_DIRECTORY = re.compile(r"/\.git/", re.IGNORECASE)
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass
class Patch:
    text: str = ""
    omitted: list[Skipped] = field(default_factory=list)
    """The files that `text` has only as `#` comments, which git does not apply."""
    next_offset: int | None = None


class _Section(NamedTuple):
    text: bytes
    omission_reason: str | None = None


def render_patch(
    comparer: ContentComparer,
    changes: Sequence[Change],
    *,
    binary: bool = False,
    offset: int | None = None,
) -> Patch:
    """Render the files from index `offset` on, up to `MAX_PATCH_BYTES`. Comments come first.

    A caller that passes `offset` joins the parts, so it gets no comment about the truncation.
    """
    by_path = {change.path: change for change in changes}
    sources = {new: by_path[old] for new, old in get_move_sources(changes).items()}
    renames = {path: source for path, source in sources.items() if source.after is None}
    old_paths = {source.path for source in renames.values()}
    files = [
        change for change in changes if not change.is_directory and change.path not in old_paths
    ]
    patch, size, start = Patch(), 0, offset or 0
    comments: list[bytes] = []
    sections: list[bytes] = []
    for index, change in enumerate(files[start:], start):
        source = renames.get(change.path)
        paths = f"/{(source or change).path}/{change.path}/"
        is_comment = len(files) > 1 and _GIT_DIRECTORY.search(paths)
        if source:
            text, reason = _Section(_format_rename(source, change))
        else:
            text, reason = _render_section(comparer, change, binary=binary and not is_comment)
        if is_comment:
            text, reason = re.sub(rb"(?m)^(?=[^#])", b"# ", text), "is inside a git directory"
        size += len(text)
        if size > MAX_PATCH_BYTES and index > start:
            patch.next_offset = index
            break
        (comments if reason else sections).append(text)
        if reason:
            patch.omitted.append(Skipped(path=change.path, reason=f"It {reason}."))
    if patch.next_offset and offset is None:
        comments.append(
            b"# Cut at %d MiB: %d more files are not shown. Ask for each with ?path=\n"
            % (MAX_PATCH_BYTES >> 20, len(files) - patch.next_offset)
        )
    patch.text = b"".join(comments + sections).decode(errors="surrogateescape")
    return patch


def _render_section(comparer: ContentComparer, change: Change, *, binary: bool) -> _Section:
    before, after = change.before, change.after
    # git has no change of kind: it deletes the entry and adds another.
    changes_kind = before and after and before.kind != after.kind
    parts = (
        [replace(change, after=None), replace(change, before=None)] if changes_kind else [change]
    )
    comparisons = [comparer.compare_versions(part) for part in parts]
    subject = b"%s (%s)" % (_quote_path(change.path), change.kind.encode())
    if any(comparison.is_too_large for comparison in comparisons):
        return _omit_section(subject, "is too large to show")
    if any(comparison.is_binary for comparison in comparisons) and not binary:
        return _omit_section(subject, "is a binary file")
    if before and after and before.has_same_content(after) and not _format_modes(before, after):
        reasons = []
        if before.mode != after.mode:
            reasons.append(f"has mode {after.mode:04o}, and had {before.mode:04o}")
        if change.mtime_ns is not None:
            reasons.append("has a new modification time")
        return _omit_section(_quote_path(change.path), ", and ".join(reasons))
    return _Section(b"".join(_format_header(part) + _format_body(comparer, part) for part in parts))


def _omit_section(subject: bytes, reason: str) -> _Section:
    return _Section(b"# %s %s\n" % (subject, reason.encode()), reason)


def _format_rename(source: Change, target: Change) -> bytes:
    return b"%s%ssimilarity index 100%%\nrename from %s\nrename to %s\n" % (
        _format_names(source.path, target.path),
        _format_modes(source.before, target.after),
        _quote_path(source.path),
        _quote_path(target.path),
    )


def _format_header(change: Change) -> bytes:
    return _format_names(change.path, change.path) + _format_modes(change.before, change.after)


def _format_names(old_path: str, new_path: str) -> bytes:
    return b"diff --git %s %s\n" % (_quote_path(f"a/{old_path}"), _quote_path(f"b/{new_path}"))


def _format_modes(before: Entry | None, after: Entry | None) -> bytes:
    old_mode, new_mode = (_get_git_mode(entry) if entry else b"" for entry in (before, after))
    if not old_mode:
        return b"new file mode %s\n" % new_mode
    if not new_mode:
        return b"deleted file mode %s\n" % old_mode
    return b"" if old_mode == new_mode else b"old mode %s\nnew mode %s\n" % (old_mode, new_mode)


def _format_body(comparer: ContentComparer, change: Change) -> bytes:
    comparison = comparer.compare_versions(change)
    if comparison.is_binary:
        return format_binary_hunk(
            comparer.read_before(change) if change.before else None,
            comparer.read_after(change) if change.after else None,
        )
    if not comparison.hunks:
        return b""
    suffix = b"\t" if " " in change.path else b""
    old_name = _quote_path(f"a/{change.path}") + suffix if change.before else b"/dev/null"
    new_name = _quote_path(f"b/{change.path}") + suffix if change.after else b"/dev/null"
    return b"--- %s\n+++ %s\n%s" % (old_name, new_name, comparison.hunks)


def _get_git_mode(entry: Entry) -> bytes:
    return b"120000" if entry.kind == "link" else b"100755" if entry.mode & 0o100 else b"100644"


def _quote_path(path: str) -> bytes:
    name = os.fsencode(path)
    if not (_NEEDS_QUOTING.search(name) or _UNDECODED.search(path)):
        return name
    escaped = re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%03o" % match[0][0], name)
    return b'"' + escaped + b'"'
