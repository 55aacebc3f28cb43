"""A consistent snapshot of the state at one log event, taken while the service runs.

Workspace layers are pinned. Other files that an Undo or a Keep could delete are hard-linked into
a private directory. State files are only ever replaced, so an open descriptor preserves them.
"""

import asyncio
import errno
import os
import secrets
import stat
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from box.auth.owner import OwnerFile
from box.backup.archive import pax
from box.backup.archive.packing import Packer, encode_bytes, encode_directory, encode_file
from box.backup.contents import FORMER_OWNER_NAME, get_etc_files, is_backed_up
from box.backup.ownership import FormerOwner
from box.eventlog import lines
from box.eventlog.head import Head, read_signing_key
from box.eventlog.log import EventLog
from box.linux.fs.copying import copy_file, copy_special_file, walk_tree
from box.linux.fs.metadata import Metadata
from box.linux.fs.tree import FILE_FLAGS, Tree, closing_fd
from box.models.base import to_json
from box.store.config import Config
from box.store.layout import Home
from box.store.trash_collector import TrashCollector
from box.targets.directory.locks import DirectoryLockManager
from box.targets.workspace.registry import WorkspaceRegistry
from box.targets.workspace.target import WorkspaceTarget
from box.tasks.tables import TaskTable

_CAPTURED_SEPARATELY = ("workspaces", "tasks", "timemachine", "log.jsonl", "log.head")


class Snapshot(ExitStack):
    """Every method blocks."""

    def __init__(self, config: Config, home: Home, tasks: TaskTable, link_directory: Path) -> None:
        super().__init__()
        self._config = config
        self._home = home
        self._tasks = tasks
        self._link_directory = link_directory
        self._packer = Packer()
        self._entries: list[Iterator[bytes]] = []

    def iter_chunks(self) -> Iterator[bytes]:
        for entry in self._entries:
            yield from entry
        yield pax.END_OF_ARCHIVE

    def capture_state(
        self, head: Head, workspaces: list[str], pinned: set[str], owner: bytes | None
    ) -> None:
        config, home = self._config, self._home
        self._add_entry(encode_directory("etc"))
        for name, file in get_etc_files(config).items():
            self._capture_state_files(f"etc/{name}", file)
        self._add_entry(encode_directory("home"))
        for name in sorted(os.listdir(home.path)):
            if is_backed_up(config, name) and name not in _CAPTURED_SEPARATELY:
                self._capture_state_files(f"home/{name}", home.path / name)
        if owner and not (home.path / FORMER_OWNER_NAME).exists():
            self._add_entry(encode_bytes(f"home/{FORMER_OWNER_NAME}", owner))
        self._capture_log(head)
        self._add_entry(encode_directory("home/workspaces"))
        for name in workspaces:
            self._add_tree(f"home/workspaces/{name}", (home.workspaces / name).resolve())
        self._add_entry(encode_directory("home/tasks", 0o711))
        for task_id in sorted(os.listdir(home.tasks)):
            self._capture_task(task_id, head, is_pinned=task_id in pinned)
        self._add_tree("home/timemachine", self._create_linked_copy(home.timemachine))

    def _add_entry(self, entry: bytes) -> None:
        self._entries.append(iter([entry]))

    def _add_tree(self, path: str, source: Path) -> None:
        self._entries.append(self._packer.pack_tree(path, source))

    def _capture_state_files(self, path: str, source: Path) -> None:
        if source.is_dir():
            self._add_entry(encode_directory(path, source.stat().st_mode & 0o777))
            for child in sorted(source.glob("[!.]*")):
                self._capture_state_files(f"{path}/{child.name}", child)
        elif source.is_file():
            with suppress(FileNotFoundError):
                self._entries.append(encode_file(path, self._open_file(source)))

    def _capture_log(self, head: Head) -> None:
        fd = self._open_file(self._home.log)
        size = lines.find_offset_after(
            fd, head.seq, lines.find_line_start(fd, os.fstat(fd).st_size)
        )
        self._entries.append(encode_file("home/log.jsonl", fd, size))
        key = read_signing_key(self._config.identity_key)
        self._add_entry(encode_bytes("home/log.head", head.sign_with(key).to_bytes()))

    def _capture_task(self, task_id: str, head: Head, *, is_pinned: bool) -> None:
        paths, path = self._home.get_task_paths(task_id), f"home/tasks/{task_id}"
        is_sealed, task = paths.manifest.exists(), self._tasks.get(task_id)
        if task is None:  # It is being submitted, or its events are missing from the log.
            is_known = has_results = is_sealed
        else:
            is_known = task.seq <= head.seq
            has_results = 0 < (task.ended_seq or 0) <= head.seq and task.state != "undone"
        if not is_known:
            return
        self._add_entry(encode_directory(path, 0o711))
        if paths.worker_log.exists():
            self._add_tree(f"{path}/worker.log", paths.worker_log)
        for result in filter(Path.exists, paths.results if has_results else []):
            self._add_tree(
                f"{path}/{result.name}", result if is_pinned else self._create_linked_copy(result)
            )

    def _open_file(self, file: Path) -> int:
        return self.enter_context(closing_fd(os.open(file, os.O_RDONLY)))

    def _create_linked_copy(self, source: Path) -> Path:
        self._link_directory.mkdir(0o700, exist_ok=True)
        target = self._link_directory / str(len(self._entries))
        if source.is_dir():
            _link_tree(source, target)
        else:
            os.link(source, target)
        return target


@dataclass(frozen=True)
class Snapshotter:
    config: Config
    home: Home
    log: EventLog
    tasks: TaskTable
    owner: OwnerFile
    workspaces: WorkspaceRegistry
    workspace_target: WorkspaceTarget
    locks: DirectoryLockManager
    trash: TrashCollector

    @asynccontextmanager
    async def take_snapshot(self) -> AsyncIterator[Snapshot]:
        account = await self.owner.get_account()
        owner = to_json(FormerOwner(uid=account.uid, gid=account.gid)) if account else None
        async with AsyncExitStack() as stack:
            link_directory = self.home.trash / f"backup-{secrets.token_hex(6)}"
            stack.push_async_callback(self.trash.delete, [link_directory])
            snapshot = Snapshot(self.config, self.home, self.tasks, link_directory)
            stack.enter_context(snapshot)
            pinned: set[str] = set()
            for name in list(self.workspaces.all):
                pinned.update(
                    await stack.enter_async_context(self.workspace_target.pin_layers(name))
                )
            async with self._lock_all_targets() as names:
                await asyncio.to_thread(snapshot.capture_state, self.log.head, names, pinned, owner)
            yield snapshot

    @asynccontextmanager
    async def _lock_all_targets(self) -> AsyncIterator[list[str]]:
        """Exclude every Keep and Undo, and yield the names of all workspaces."""
        async with self.locks.acquire_all(), AsyncExitStack() as stack:
            locked: set[str] = set()
            while name := min(self.workspaces.all.keys() - locked, default=None):
                await stack.enter_async_context(self.workspaces.get(name).lock)
                locked.add(name)
            yield sorted(locked)


def _link_tree(source: Path, target: Path) -> None:
    target.mkdir(0o700)
    with Tree({"": source}) as sources, Tree({"": target}) as targets:
        directories = []
        for listing in walk_tree(sources):
            if listing.path:
                parent, name = targets.resolve_parent(listing.path)
                os.mkdir(name, 0o700, dir_fd=parent)
            for name in listing.files + listing.special_files:
                _link_or_copy(
                    name,
                    sources.get_directory_fd(listing.path),
                    targets.get_directory_fd(listing.path),
                )
            directories.append(listing.path)
        for path in directories:
            Metadata.from_stat(os.fstat(fd := sources.get_directory_fd(path)), fd).apply_to_fd(
                targets.get_directory_fd(path)
            )


def _link_or_copy(name: str, source_fd: int, target_fd: int) -> None:
    try:
        os.link(name, name, src_dir_fd=source_fd, dst_dir_fd=target_fd, follow_symlinks=False)
    except OSError as error:
        if error.errno != errno.EMLINK:
            raise
        if stat.S_ISREG(os.lstat(name, dir_fd=source_fd).st_mode):
            with closing_fd(os.open(name, FILE_FLAGS, dir_fd=source_fd)) as fd:
                copy_file(fd, target_fd, name)
        else:
            copy_special_file(name, source_fd, name, target_fd)
