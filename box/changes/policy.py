"""The parts of sealing that differ between a workspace task and a folder task."""

from typing import Protocol

from box.changes.manifest import Change, Manifest
from box.changes.stack import Node
from box.store.layout import TaskPaths


class SealPolicy(Protocol):
    @property
    def layer_uid(self) -> int | None:
        """The uid that owns the sealed files if later tasks mount the layer, or else None."""

    @property
    def started_ns(self) -> int | None:
        """The time at which the owner's directories were copied. None for a workspace."""

    def annotate_manifest(self, manifest: Manifest, sealed: TaskPaths) -> Manifest:
        """Add the state that Keep needs from the starting copy, which sealing deletes."""

    def can_read(self, node: Node) -> bool: ...

    def get_skip_reason(
        self, change: Change, before: Node | None, parent: Node | None
    ) -> str | None:
        """Return why `change` is disallowed, or None. `parent` is None if added or deleted."""
