"""The paths inside `BOX_HOME`."""

import fcntl
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from box.errors import CannotStart
from box.linux.fs.durability import write_atomically

FORMAT_VERSION = 1
RUNTIME_DIRECTORY = Path("/run/box")
"""Shared by all boxes on the machine, and empty after a boot."""
LAYER_SUFFIX = ".box-layer"
"""The suffix of the directory, inside a snapshot, that a running task writes to."""

_DIRECTORY_MODES = {
    "workspaces": 0o700,
    "workspaces/home": 0o755,
    "views": 0o700,
    "tasks": 0o711,
    "cursors": 0o700,
    "timemachine": 0o700,
    "journal": 0o700,
    "trash": 0o700,
    "reserve": 0o700,
    "ca": 0o700,
    "empty": 0o755,
}


@dataclass(frozen=True)
class TaskPaths:
    directory: Path

    @property
    def upper(self) -> Path:
        return self.directory / "upper"

    @property
    def base(self) -> Path:
        return self.directory / "base"

    @property
    def snapshot(self) -> Path:
        """A folder task's copy of its directory. A subvolume if it is a btrfs snapshot."""
        return self.base / "0"

    @property
    def manifest(self) -> Path:
        return self.directory / "manifest.json"

    @property
    def sealing(self) -> Path:
        return self.directory / "sealing"

    @property
    def sealed(self) -> Path:
        return self.directory / "sealed"

    @property
    def root(self) -> Path:
        return self.directory / "root"

    @property
    def work(self) -> Path:
        return self.directory / "work"

    @property
    def home(self) -> Path:
        return self.directory / "home"

    @property
    def tmp(self) -> Path:
        return self.directory / "tmp"

    @property
    def broker_socket(self) -> Path:
        return self.directory / "broker.sock"

    @property
    def worker_log(self) -> Path:
        return self.directory / "worker.log"

    @property
    def calls_out(self) -> Path:
        return self.directory / "calls-out"

    @property
    def scratch(self) -> list[Path]:
        """The paths that only a running task needs. Delete in order: `work` marks the others."""
        return [self.root, self.home, self.tmp, self.broker_socket, self.calls_out, self.work]

    @property
    def results(self) -> list[Path]:
        """The paths that Undo deletes. Delete in order: `upper` marks the others."""
        return [self.manifest, self.sealing, self.sealed, self.base, self.upper]


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.workspaces = path / "workspaces"
        self.views = path / "views"
        self.tasks = path / "tasks"
        self.cursors = path / "cursors"
        self.timemachine = path / "timemachine"
        self.journal = path / "journal"
        self.calls_out = path / "calls-out"
        self.trash = path / "trash"
        self.ca = path / "ca"
        self.empty = path / "empty"
        self.log = path / "log.jsonl"
        self.log_head = path / "log.head"
        self.index = path / "index.db"
        self.reserve = path / "reserve"
        self.api_socket = path / "api.sock"
        self.api_port = path / "api.port"
        self.relay_ca = path / "relay-ca.pem"

    @property
    def tag(self) -> str:
        """A hash of `path` that makes this box's cgroup and firewall chain names unique."""
        return hashlib.sha256(bytes(self.path)).hexdigest()[:12]

    @property
    def startup_error_file(self) -> Path:
        """The last startup error, for the console of a Server, whose owner has no shell."""
        return RUNTIME_DIRECTORY / f"refusal-{self.tag}"

    def get_task_paths(self, task_id: str) -> TaskPaths:
        return TaskPaths(self.tasks / task_id)

    def lock_and_initialize(self) -> None:
        """Lock `path` until this process exits, check its format and create its directories."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock_fd = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(lock_fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = f"Another box is running on {self.path}. Stop it, or set another BOX_HOME."
            raise CannotStart("home_in_use", message) from None
        self._check_format()
        os.fchmod(lock_fd, 0o755)
        for name, mode in _DIRECTORY_MODES.items():
            (self.path / name).mkdir(mode, exist_ok=True)
            (self.path / name).chmod(mode)
        self.api_port.unlink(missing_ok=True)

    def _check_format(self) -> None:
        file = self.path / "format"
        if not file.exists():
            write_atomically(file, b"%d\n" % FORMAT_VERSION, 0o644)
        stored = file.read_bytes().strip()
        if not stored.isdigit() or len(stored) > 20:
            raise CannotStart("damaged_state", f"{file} is damaged: expected an integer.")
        if int(stored) > FORMAT_VERSION:
            raise CannotStart(
                "newer_format",
                f"{self.path} is in format {int(stored)}, newer than format {FORMAT_VERSION}, "
                "which this version of GurtOS supports. Update GurtOS.",
            )
