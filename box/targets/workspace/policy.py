"""The seal policy of a workspace task, which allows every change."""

from box.changes.manifest import Change, Manifest
from box.changes.stack import Node
from box.sandbox.ids import LAYER_ID
from box.store.layout import TaskPaths


class WorkspaceSealPolicy:
    layer_uid = LAYER_ID
    started_ns = None

    def annotate_manifest(self, manifest: Manifest, sealed: TaskPaths) -> Manifest:
        return manifest

    def can_read(self, node: Node) -> bool:
        return True

    def get_skip_reason(self, change: Change, before: Node | None, parent: Node | None) -> None:
        return None
