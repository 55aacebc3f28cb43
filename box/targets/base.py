"""The interface between a task's life cycle and the files that the task works on."""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Protocol

from box.changes.manifest import Manifest
from box.changes.seal import Discard
from box.models.changes import ChangeWarning, UndoPreview
from box.models.event_types import LogEvent
from box.models.records import Run, TaskRecord
from box.sandbox.overlay import LowerLayers


@dataclass(frozen=True)
class Placement:
    """The fields of `task.created` that identify a task's target."""

    workspace: str
    roots: dict[str, str] | None = None
    owner: str | None = None


class Commit(Protocol):
    def __call__(
        self, *, before: Sequence[LogEvent] = (), after: Sequence[LogEvent] = ()
    ) -> Awaitable[None]:
        """Log the task's state transition, in one write with the target's own events."""


class TaskTarget(Protocol):
    async def prepare_requeue(self, task: TaskRecord) -> None:
        """Restore what a queued task lost in a restart."""

    async def prepare_lower_layers(
        self, task: TaskRecord, uid: int
    ) -> tuple[Run, list[LowerLayers]]:
        """Return the layers to mount, mapped so that `uid` appears to own the files."""

    def seal_layer(self, task: TaskRecord, run: Run, discard: Discard) -> Manifest:
        """Turn the run's overlay layer into a change list. Blocks."""

    async def publish_result(self, task: TaskRecord, manifest: Manifest, commit: Commit) -> None:
        """Make a successful run's changes available, and call `commit` to mark the task done."""

    async def undo(self, task: TaskRecord, who: str, commit: Commit) -> None:
        """Remove the task's changes, and call `commit` to mark the task undone."""

    async def preview_undo(self, task: TaskRecord, limit: int | None) -> UndoPreview:
        """Return what `undo` would change. The result may cover only the first `limit` paths."""

    async def release(self, task: TaskRecord) -> None:
        """Drop the references that the task's run held."""

    def get_kept_paths(self, task: TaskRecord) -> set[str]:
        """Return the paths that Keep has applied. Blocks."""

    def get_warnings(self, task: TaskRecord, manifest: Manifest) -> list[ChangeWarning]:
        """Return the warnings that Keep needs confirmed. Blocks."""


@dataclass(frozen=True)
class TargetSelector:
    directory: TaskTarget
    workspace: TaskTarget

    def get_target(self, task: TaskRecord) -> TaskTarget:
        return self.directory if task.is_folder_task else self.workspace
