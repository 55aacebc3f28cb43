"""Apps, and the tools that they offer to tasks."""

from typing import Any, Literal

from pydantic import Field

from box.models.base import Model

UndoEffect = Literal["nothing", "reverses", "cannot"]
"""The effect of Undo on a tool call: none is needed, it is reversed, or it is irreversible."""


class ToolInfo(Model):
    name: str
    description: str
    input_schema: dict[str, Any]
    needs_approval: bool
    undo: UndoEffect


class AppInfo(Model):
    id: str
    name: str
    description: str
    test_mode: bool = Field(description="It makes no real payments or orders")
    enabled: bool
    tools: list[ToolInfo]


class DisabledApps(Model):
    """`apps.json`."""

    disabled: list[str] = []
