"""A workspace's layers, the references to them, and its mounted view."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from box.errors import Conflict
from box.linux.mounts import MAX_LOWER_LAYERS, mount_overlay, replace_mount, unmount
from box.store.layout import Home

MAX_LAYERS = MAX_LOWER_LAYERS - 1


class Workspace:
    def __init__(self, home: Home, name: str) -> None:
        self.name = name
        self.base = home.workspaces / name
        self.view = home.views / name
        self.layers: dict[str, bool] = {}
        """Maps each finished task's id, oldest first, to whether it changed any file."""
        self.lock = asyncio.Lock()
        """Held from the view's remount until the change is logged."""
        self._home = home
        self._reserved: set[str] = set()
        self._readers: dict[str, list[str]] = {}
        self.retired: set[str] = set()
        """Undone layers that may still have readers."""

    @property
    def stack(self) -> list[str]:
        """The non-empty layers, topmost first."""
        return _get_stack(self.layers)

    def get_layer_paths(self, stack: Sequence[str]) -> list[Path]:
        return [*(self._home.tasks / f"{layer}/upper" for layer in stack), self.base]

    def reserve_layer_slot(self, task_id: str) -> None:
        """Reserve one of `MAX_LAYERS` slots, so that an accepted task can always be published."""
        if len(self._reserved.union(self.layers)) >= MAX_LAYERS:
            raise Conflict(
                "workspace_full",
                f"Workspace {self.name} is at its limit of {MAX_LAYERS} tasks. Undo finished tasks "
                "there that you no longer need, or give this task another workspace.",
            )
        self._reserved.add(task_id)

    async def pin_stack(self, reader_id: str) -> list[str]:
        """Return the current stack, whose files stay on disk until `release(reader_id)`."""
        async with self.lock:
            stack = self._readers[reader_id] = self.stack
            return stack

    def release(self, reader_id: str) -> list[str]:
        """Drop the references of `reader_id`, and return the undone layers that have none left."""
        self._readers.pop(reader_id, None)
        self._reserved.discard(reader_id)
        unreferenced = self.retired.difference(*self._readers.values()) if self.retired else set()
        self.retired -= unreferenced
        return sorted(unreferenced)

    @asynccontextmanager
    async def replace_layers(self, layers: dict[str, bool]) -> AsyncIterator[None]:
        """Mount `layers`, and restore the previous view if the block fails. Hold `lock`."""
        await self._remount_if_changed(layers, self.layers)
        try:
            yield
        except BaseException:
            await self._remount_if_changed(self.layers, layers)
            raise
        self.retired |= self.layers.keys() - layers.keys()
        self.layers = layers

    def open(self) -> None:
        """Create the workspace's directories and mount its view. Blocks."""
        self.base.mkdir(0o755, exist_ok=True)
        self.view.mkdir(0o700, exist_ok=True)
        self._mount_view(self.stack)

    async def _remount_if_changed(self, layers: dict[str, bool], mounted: dict[str, bool]) -> None:
        if (stack := _get_stack(layers)) != _get_stack(mounted):
            await asyncio.to_thread(self._mount_view, stack)

    def _mount_view(self, stack: list[str]) -> None:
        # A read-only overlay needs two lower directories. `staging_path` is never removed,
        # because mkdir would fail on a full disk.
        lowers = self.get_layer_paths(stack) if stack else [self.base, self._home.empty]
        staging_path = self._home.views / ".draft" / self.name
        staging_path.mkdir(parents=True, exist_ok=True)
        mount_overlay(staging_path, lowers)
        try:
            replace_mount(staging_path, self.view)
        finally:
            unmount(staging_path)


def _get_stack(layers: dict[str, bool]) -> list[str]:
    return [layer for layer, has_files in reversed(layers.items()) if has_files]
