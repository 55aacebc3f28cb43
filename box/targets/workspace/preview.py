"""Computing how the removal of one layer would change a workspace's view."""

import stat
from collections.abc import Sequence

from box.changes.manifest import Change, get_leaf_changes
from box.changes.stack import Node
from box.linux.fs.tree import iterate_ancestors, lstat_or_none
from box.models.changes import ShadowedPath, UndoPreview
from box.targets.workspace.workspace import Workspace


def preview_undo(
    workspace: Workspace, stack: list[str], layer: str, changes: Sequence[Change]
) -> UndoPreview:
    current_root = Node.from_layers(workspace.get_layer_paths(stack))
    undone_root = Node.from_layers(
        workspace.get_layer_paths([other for other in stack if other != layer])
    )
    later_layers = stack[: stack.index(layer)]
    later_directories = dict(
        zip(later_layers, map(str, workspace.get_layer_paths(later_layers)), strict=False)
    )
    preview = UndoPreview()
    for change in get_leaf_changes(changes):
        current_path, undone_path = (
            _resolve_backing_path(current_root, change),
            _resolve_backing_path(undone_root, change),
        )
        if current_path != undone_path:
            (preview.restored if undone_path else preview.removed).append(change.path)
        elif task := next(
            (
                task_id
                for task_id, root in later_directories.items()
                if _shadows_path(root, change.path)
            ),
            "",
        ):
            preview.stays.append(ShadowedPath(path=change.path, task=task))
    return preview


def _resolve_backing_path(root: Node, change: Change) -> str | None:
    node = root.find_node(change.path)
    if node is None or node.is_directory != change.is_directory:
        return None
    return node.path if node.is_directory else node.backing_path


def _shadows_path(layer: str, path: str) -> bool:
    """Return True if `layer` contains `path`, or a non-directory at one of its ancestors."""
    for component in reversed([path, *iterate_ancestors(path)]):
        status = lstat_or_none(f"{layer}/{component.removesuffix('/')}")
        if status is None:
            return False
        if not stat.S_ISDIR(status.st_mode):
            break
    return True
