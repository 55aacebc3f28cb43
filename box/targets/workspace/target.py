"""A workspace as a task's target: the task's result becomes a layer of the workspace's view."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from box.changes.layer import narrow_whiteouts
from box.changes.manifest import Manifest, get_leaf_changes, read_manifest
from box.changes.seal import Discard, seal_layer
from box.changes.stack import Node
from box.errors import Invalid
from box.models.changes import ChangeWarning, UndoPreview
from box.models.records import Run, TaskRecord
from box.sandbox.ids import LAYER_ID
from box.sandbox.overlay import LowerLayers
from box.store.layout import Home
from box.store.trash_collector import TrashCollector
from box.targets.base import Commit, Placement
from box.targets.directory.aliases import is_alias_name
from box.targets.workspace.policy import WorkspaceSealPolicy
from box.targets.workspace.preview import preview_undo
from box.targets.workspace.registry import WorkspaceRegistry
from box.util.ids import generate_id


class WorkspaceTarget:
    def __init__(self, home: Home, workspaces: WorkspaceRegistry, trash: TrashCollector) -> None:
        self._home = home
        self._workspaces = workspaces
        self._trash = trash

    @asynccontextmanager
    async def admit_task(self, task_id: str, name: str) -> AsyncIterator[Placement]:
        """Reserve a layer slot in the workspace `name`, and release it if the block fails."""
        if is_alias_name(name):
            message = f"The workspace name {name} is reserved for a folder. Pass `folder` instead."
            raise Invalid("linked_workspace", message)
        (await self._workspaces.get_or_create(name)).reserve_layer_slot(task_id)
        try:
            yield Placement(name)
        except BaseException:
            await self._release_layers(name, task_id)
            raise

    @asynccontextmanager
    async def pin_layers(self, name: str) -> AsyncIterator[list[str]]:
        """Keep the current layers of the workspace `name` on disk until the block ends."""
        reader_id = generate_id("r")
        stack = await self._workspaces.get(name).pin_stack(reader_id)
        try:
            yield stack
        finally:
            await self._release_layers(name, reader_id)

    async def prepare_requeue(self, task: TaskRecord) -> None:
        self._workspaces.get(task.workspace).reserve_layer_slot(task.id)

    async def prepare_lower_layers(
        self, task: TaskRecord, uid: int
    ) -> tuple[Run, list[LowerLayers]]:
        workspace = self._workspaces.get(task.workspace)
        stack = await workspace.pin_stack(task.id)
        uppers = [f"{layer}/upper" for layer in stack]
        sealed_layers = LowerLayers(self._home.tasks, uppers, {LAYER_ID: uid}, {LAYER_ID: uid})
        base = LowerLayers(workspace.base, ["."], {0: uid}, {0: uid})
        return Run(uid=uid, layers=stack), [sealed_layers, base] if stack else [base]

    def seal_layer(self, task: TaskRecord, run: Run, discard: Discard) -> Manifest:
        lowers = self._workspaces.get(task.workspace).get_layer_paths(run.layers)
        return seal_layer(
            self._home.get_task_paths(task.id), lowers, WorkspaceSealPolicy(), discard
        )

    async def publish_result(self, task: TaskRecord, manifest: Manifest, commit: Commit) -> None:
        workspace, changes = self._workspaces.get(task.workspace), manifest.changes
        async with workspace.lock:
            mounted_layers = set(task.run.layers if task.run else ())
            if changes and (
                newer := [layer for layer in workspace.stack if layer not in mounted_layers]
            ):
                upper, newer_paths = (
                    self._home.get_task_paths(task.id).upper,
                    workspace.get_layer_paths(newer)[:-1],
                )
                await asyncio.to_thread(
                    lambda: narrow_whiteouts(
                        upper, changes, Node.from_layers(newer_paths), LAYER_ID
                    )
                )
            async with workspace.replace_layers(workspace.layers | {task.id: bool(changes)}):
                await commit()

    async def undo(self, task: TaskRecord, who: str, commit: Commit) -> None:
        workspace = self._workspaces.get(task.workspace)
        async with workspace.lock:
            remaining = dict(workspace.layers)
            remaining.pop(task.id, None)
            async with workspace.replace_layers(remaining):
                await commit()
        # A published layer is deleted when its last reader releases it.
        if task.state != "done":
            await self._trash.delete(self._home.get_task_paths(task.id).results)
        await self.release(task)

    async def preview_undo(self, task: TaskRecord, limit: int | None) -> UndoPreview:
        workspace = self._workspaces.get(task.workspace)

        def build_preview(stack: list[str]) -> UndoPreview:
            changes = get_leaf_changes(read_manifest(self._home.get_task_paths(task.id)).changes)
            return preview_undo(workspace, stack, task.id, changes[:limit])

        async with self.pin_layers(task.workspace) as stack:
            if task.id not in stack:
                return UndoPreview()
            return await asyncio.to_thread(build_preview, stack)

    async def release(self, task: TaskRecord) -> None:
        await self._release_layers(task.workspace, task.id)

    def get_kept_paths(self, task: TaskRecord) -> set[str]:
        return set()

    def get_warnings(self, task: TaskRecord, manifest: Manifest) -> list[ChangeWarning]:
        return []

    async def _release_layers(self, name: str, reader_id: str) -> None:
        """Delete the undone layers that only `reader_id` still referenced."""
        if layers := self._workspaces.get(name).release(reader_id):
            paths = [path for layer in layers for path in self._home.get_task_paths(layer).results]
            await self._trash.delete(paths)
