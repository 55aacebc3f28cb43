"""The rows of a diff, which every interface renders."""

from typing import Any, Literal

from pydantic import Field

from box.models.base import Model

FileStatus = Literal["added", "modified", "deleted", "renamed"]
LineKind = Literal["context", "added", "removed"]

MAX_FILE_LIMIT = 10_000
MAX_LINE_LIMIT = 50_000


def _omit_if_none(description: str) -> Any:
    return Field(None, description=description, exclude_if=lambda value: value is None)


class HunkLine(Model):
    kind: LineKind
    text: str = Field(description="The whole line, without its line feed")
    old: int | None = _omit_if_none("Its line number before the task")
    new: int | None = _omit_if_none("Its line number after the task")
    no_newline: bool | None = _omit_if_none("True if the file ends here without a line feed")


class Hunk(Model):
    id: str = Field(description="Changes if the hunk or either version of its file changes")
    old_start: int
    old_count: int
    new_start: int
    new_count: int
    lines: list[HunkLine] = Field(description="Those within `lineOffset` and `lineLimit`")


class FileVersion(Model):
    path: str = Field(description="The `path` with which to download this version")
    kind: Literal["file", "link", "folder"]
    size: int
    target: str | None = _omit_if_none("The target of a symbolic link")


class ModeChange(Model):
    before: str | None = _omit_if_none("In octal. A new file or directory has none")
    after: str = Field(description="In octal, such as `0755`")


class FileDiff(Model):
    path: str = Field(description="A directory's path ends in a slash")
    status: FileStatus
    old_path: str | None = _omit_if_none("The path that a renamed file had")
    before: FileVersion | None = _omit_if_none("The version that is replaced, moved or deleted")
    after: FileVersion | None = _omit_if_none("The task's version")
    mode: ModeChange | None = _omit_if_none("Set if it changes, or is new and not the default")
    modified_at: float | None = _omit_if_none(
        "The modification time in seconds since 1970, if the task set it explicitly"
    )
    unit: str | None = _omit_if_none("Files with the same `unit` are chosen together")
    content_changed: bool = Field(
        False, description="False for a directory, a link, and a change of name, mode or time alone"
    )
    kept: bool = False
    conflict: bool = Field(False, description="One of the task's `conflicts` covers this file")
    ignored: bool = False
    note: str | None = _omit_if_none("Why the file has no hunks")
    additions: int | None = Field(None, description="Null if hunks were not requested")
    deletions: int | None = Field(None, description="Null if hunks were not requested")
    line_count: int | None = Field(None, description="The lines in all hunks, context included")
    hunks: list[Hunk] = []
    next_line_offset: int | None = _omit_if_none("The `lineOffset` of the remaining lines")

    @property
    def replaces_file(self) -> bool:
        """Whether it was renamed onto a path that held another file."""
        return bool(self.old_path and self.before and self.before.path == self.path)
