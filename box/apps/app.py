"""The definition of an app: its metadata and its tools."""

from collections.abc import Sequence
from dataclasses import dataclass

from box.tasks.tools import Tool


@dataclass(frozen=True)
class App:
    id: str
    name: str
    description: str
    tools: Sequence[Tool]
    test_mode: bool = False
