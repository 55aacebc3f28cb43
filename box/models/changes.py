"""A task's diff, and the requests and results of Keep and Undo."""

from typing import Annotated, Literal

from pydantic import Field

from box.models.base import Model, Query, Request
from box.models.files import MAX_FILE_LIMIT, MAX_LINE_LIMIT, FileDiff
from box.models.paths import RelativePath

ChangeKind = Literal["added", "modified", "deleted"]


class PathChange(Model):
    path: str = Field(description="An empty folder's path ends in a slash")
    change: ChangeKind


class Move(Model):
    source: str = Field(alias="from")
    to: str


class Skipped(Model):
    path: str
    reason: str


class ChangeWarning(Model):
    path: str = Field(description="`./` stands for the task's only folder")
    kind: Literal["skipped_content", "runs_code", "outside_link", "replaced_folder"]
    reason: str


class Diff(Model):
    warnings: list[ChangeWarning] = Field(
        [], description="Keep needs `confirm` while one of these covers what is being kept"
    )
    changes: list[PathChange] = []
    diff: str = ""
    truncated: bool = Field(False, description="Read the rest with `?path=`")
    next_patch_offset: int | None = Field(None, description="The `patchOffset` of the rest")
    omitted: list[Skipped] = Field([], description="The files that `diff` has only as comments")
    files: list[FileDiff] = Field([], description="One page. Warned and deleted files come first")
    file_count: int = Field(0, description="The number of files on all pages")
    next_offset: int | None = Field(None, description="The `offset` of the next page of `files`")
    roots: dict[str, str] | None = Field(None, exclude_if=lambda roots: roots is None)
    moves: list[Move] = []
    skipped: list[Skipped] = []
    kept: list[str] = Field([], description="The paths that are now in the real folder")


class DiffQuery(Query):
    path: RelativePath | None = Field(None, description="Only this file, or all below this folder")
    patch: bool = Field(True, description="False leaves `diff` empty, which is quicker")
    binary: bool = Field(False, description="Binary files go in `diff` too, for `git apply`")
    patch_offset: int | None = Field(None, ge=0, description="Where a part of `diff` starts")
    file: str | None = Field(None, description="Only the entry of `files` with exactly this path")
    offset: int = Field(0, ge=0, description="How many entries of `files` to skip")
    limit: int = Field(1000, ge=0, le=MAX_FILE_LIMIT, description="The size of a page of `files`")
    hunks: bool | None = Field(None, description="Whether `files` has hunks. Default: as `patch`")
    line_offset: int = Field(0, ge=0, lt=2**31, description="How many of a file's lines to skip")
    line_limit: int = Field(1000, ge=1, le=MAX_LINE_LIMIT, description="Lines for each file")


class SideQuery(Query):
    path: RelativePath
    side: Literal["before", "after"] = "after"


class KeepRequest(Request, title="KeepChoice"):
    paths: Annotated[list[RelativePath], Field(min_length=1)] | None = None
    confirm: bool = Field(False, description="Keep the changes despite their `warnings`")


class Kept(Model):
    kept: list[PathChange]


class Reverted(Model):
    reverted: list[PathChange]


class ShadowedPath(Model, title="Stays"):
    path: str
    task: str = Field(description="The later task that changed it")


class UndoPreview(Model):
    removed: list[str] = Field([], description="Files that Undo removes")
    restored: list[str] = Field([], description="Files that Undo restores to an earlier version")
    stays: list[ShadowedPath] = []
