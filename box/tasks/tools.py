"""The interface between tasks and apps, which are in a higher layer."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import BaseModel

from box.errors import Invalid
from box.models.apps import ToolInfo, UndoEffect
from box.models.broker import Question


@dataclass(frozen=True)
class Done:
    summary: str
    """One sentence for the owner."""
    output: Any = None
    """JSON for the task."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    input: type[BaseModel]
    run: Callable[[str, Any], Awaitable[Done]]
    """Takes the call's id and its input. A `BoxError` means that nothing happened."""
    question: Callable[[Any], Question] | None = None
    """Builds the approval request from the input. If None, a call needs no approval."""
    reverse: Callable[[str], Awaitable[str]] | None = None
    """Reverses the call with the given id, and returns a summary. It must be idempotent: after a
    crash it is called again, possibly for a call that never took effect."""
    read_only: bool = False

    @property
    def undo(self) -> UndoEffect:
        return "reverses" if self.reverse else "nothing" if self.read_only else "cannot"

    def to_info(self) -> ToolInfo:
        return ToolInfo(
            name=self.name,
            description=self.description,
            input_schema=self.input.model_json_schema(),
            needs_approval=self.question is not None,
            undo=self.undo,
        )


class Toolbox(Protocol):
    def get_enabled_tools(self) -> Mapping[str, Sequence[Tool]]:
        """Return the tools of each enabled app, by app id."""


def select_tools(toolbox: Toolbox, selection: Sequence[str] | None) -> dict[str, Tool]:
    """Return the tools that `selection` names, directly or by app id. None selects all."""
    return {
        tool.name: tool
        for app, tools in toolbox.get_enabled_tools().items()
        for tool in tools
        if selection is None or app in selection or tool.name in selection
    }


def validate_tool_selection(toolbox: Toolbox, selection: Sequence[str] | None) -> None:
    for name in selection or ():
        if not select_tools(toolbox, [name]):
            known = (
                ", ".join([*toolbox.get_enabled_tools(), *select_tools(toolbox, None)]) or "none"
            )
            raise Invalid("no_such_tool", f"No enabled app offers {name!r}. There are: {known}.")
