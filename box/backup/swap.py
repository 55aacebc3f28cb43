"""Atomically replacing the box's state with restored state. Every function blocks.

The name of one directory in `restore/` records the phase. `draft` is uncommitted, and renaming it
to `ready` commits. After that, every start rolls the restore forward before it opens any state.
"""

import fcntl
import os
import secrets
import stat
import sys
import tempfile
import time
from pathlib import Path
from typing import NoReturn

from box.backup.contents import (
    BEFORE_RESTORE_NAME,
    RESTORE_DIRECTORY_NAME,
    get_etc_files,
    is_machine_local,
)
from box.errors import Conflict
from box.linux.fs.durability import sync_directory, write_atomically
from box.linux.fs.tree import open_directory
from box.linux.syscalls import syncfs
from box.store.config import Config
from box.store.layout import Home
from box.store.trash import move_to_trash, purge_paths


class RestoreTransaction:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._directory = config.home / RESTORE_DIRECTORY_NAME
        self.staging_directory = self._directory / "draft"
        self._ready = self._directory / "ready"
        self._arriving = self._directory / "arriving"
        self._old = self._directory / "old"

    def create_staging(self) -> None:
        for entry in self._config.home.iterdir():
            if not is_machine_local(self._config, entry.name) and entry.is_mount():
                message = f"{entry} is a mount or a subvolume, which a restore cannot replace."
                raise Conflict("mounted", message)
        self._directory.mkdir(0o700, exist_ok=True)
        self._old.mkdir(exist_ok=True)
        purge_paths([self.staging_directory])
        self.staging_directory.mkdir(0o700)

    def rollback(self) -> None:
        if self._ready.exists():
            self._ready.rename(self.staging_directory)
            sync_directory(self._directory)
        purge_paths([self._directory])

    def make_durable(self) -> None:
        """Sync the staged state, and verify before the commit that `etc/` can be written."""
        with tempfile.TemporaryFile(dir=self._config.vault.parent) as probe:
            size = sum(
                file.stat().st_size + 4096 for file in (self.staging_directory / "etc").iterdir()
            )
            os.posix_fallocate(probe.fileno(), 0, size)
        with open_directory(self.staging_directory) as fd:
            syncfs(fd)

    def commit(self) -> None:
        self.staging_directory.rename(self._ready)
        sync_directory(self._directory)

    def resolve_pending(self) -> None:
        """Complete a committed restore, or discard an uncommitted one."""
        if not self._directory.exists():
            return
        with open_directory(self._config.home) as home_fd:
            try:
                fcntl.flock(home_fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return  # Another service holds the lock, so this start will fail.
            if self._ready.exists():
                self._move_entries(self._config.home, self._old)
                self._ready.rename(self._arriving)
                sync_directory(self._directory)
            if self._arriving.exists():
                self._move_entries(self._arriving / "home", self._config.home)
                self._write_etc()
            self._preserve_undo_store()
            trash = Home(self._config.home).trash
            # `purge_paths` deletes btrfs snapshots only below a path whose name ends in `base`.
            move_to_trash(trash, [*self._old.glob("tasks/*/base"), self._directory])
            os.fsync(home_fd)

    def _move_entries(self, source: Path, target: Path) -> None:
        for name in os.listdir(source):
            if not is_machine_local(self._config, name):
                (source / name).rename(target / name)
        sync_directory(target)
        sync_directory(source)

    def _preserve_undo_store(self) -> None:
        """Keep the old undo store, which may have the only copy of a replaced or rescued file."""
        copies = Home(self._old).timemachine
        if copies.is_dir() and any(copies.iterdir()):
            archive_directory = self._config.home / BEFORE_RESTORE_NAME
            archive_directory.mkdir(0o700, exist_ok=True)
            copies.rename(
                archive_directory / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(2)}"
            )
            for directory in (self._config.home, archive_directory, self._old):
                sync_directory(directory)

    def _write_etc(self) -> None:
        """Copy rather than rename, because the vault may be on another filesystem."""
        for name, file in get_etc_files(self._config).items():
            if (source := self._arriving / "etc" / name).exists():
                write_atomically(file, source.read_bytes(), stat.S_IMODE(source.stat().st_mode))


def reexec_service(port: int) -> NoReturn:
    """Restart the service on `port` with execve, which keeps the pid and needs no supervisor."""
    os.execve(
        sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"BOX_PORT": str(port)}
    )
