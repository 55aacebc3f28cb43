"""Workspaces and the files in their views."""

from typing import Literal

from pydantic import Field

from box.models.base import Model, Query
from box.models.paths import RelativePath, WorkspaceName
from box.models.tasks import Task


class Workspace(Model):
    name: str
    layer_count: int
    roots: dict[str, str] | None = Field(None, description="The folders that it is linked to")


class WorkspaceDetail(Workspace):
    layers: list[Task] = Field(description="Newest first")


class FileEntry(Model):
    name: str
    kind: Literal["file", "folder", "link"]
    size: int
    modified_at: float = Field(description="Seconds since 1970")


class WorkspaceNameQuery(Query):
    name: WorkspaceName


class PathQuery(Query):
    path: RelativePath = ""


class UploadQuery(Query):
    path: RelativePath = Field("", description="The file to write, or the folder for a form")
    title: str | None = Field(None, max_length=200)
