"""The registry of workspaces, by name."""

import asyncio
from collections.abc import Iterable

from box.errors import NotFound
from box.linux.fs.durability import sync_directory
from box.models.records import TaskRecord
from box.store.layout import Home
from box.targets.workspace.workspace import Workspace


class WorkspaceRegistry:
    def __init__(self, home: Home, finished: Iterable[TaskRecord]) -> None:
        """Mount every workspace's view. Blocks."""
        self._home = home
        self._creation_lock = asyncio.Lock()
        names = (path.name for path in home.workspaces.glob("[!.]*/"))
        self.all = {name: Workspace(home, name) for name in names}
        for task in sorted(finished, key=lambda task: task.ended_seq or 0):
            workspace = self.all.setdefault(task.workspace, Workspace(home, task.workspace))
            workspace.layers[task.id] = task.changed > 0
        for workspace in self.all.values():
            workspace.open()

    def get(self, name: str) -> Workspace:
        if name not in self.all:
            raise NotFound("no_such_workspace", f"There is no workspace named {name!r}.")
        return self.all[name]

    async def get_or_create(self, name: str) -> Workspace:
        if name not in self.all:
            async with self._creation_lock:
                if name not in self.all:
                    self.all[name] = await asyncio.to_thread(self._create_workspace, name)
        return self.all[name]

    def _create_workspace(self, name: str) -> Workspace:
        workspace = Workspace(self._home, name)
        workspace.open()
        sync_directory(self._home.workspaces)
        return workspace
