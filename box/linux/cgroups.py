"""Memory and process limits, on cgroup v1 and v2."""

import errno
import os
import select
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from box.linux.fs.tree import closing_fd
from box.linux.mounts import Mount, read_mount_table
from box.linux.syscalls import open_pidfd

_EXIT_TIMEOUT_MS = 10


@dataclass(frozen=True)
class Cgroup:
    memory: Path
    pids: Path

    @classmethod
    def create_parent(cls, name: str) -> Cgroup:
        """Create or reuse the cgroup `name`, whose children can have memory and pids limits."""
        mounts = read_mount_table()
        memory, pids = _find_current_cgroup(mounts, "memory"), _find_current_cgroup(mounts, "pids")
        if memory and pids:
            return cls(memory, pids).create_child(name)
        current_group = _find_current_cgroup(mounts, "")
        if current_group is not None:
            # On v2, only the root or a cgroup without member processes can delegate controllers.
            for parent in (current_group, *current_group.parents):
                with suppress(OSError):
                    _delegate_controllers(parent)
                    group = cls(parent, parent).create_child(name)
                    _delegate_controllers(group.pids)
                    return group
        raise OSError("no writable cgroup has the memory and pids controllers")

    @property
    def is_v2(self) -> bool:
        return (self.pids / "cgroup.controllers").exists()

    @property
    def _directories(self) -> set[Path]:
        return {self.memory, self.pids}

    def create_child(self, name: str) -> Cgroup:
        group = Cgroup(self.memory / name, self.pids / name)
        for directory in group._directories:
            directory.mkdir(exist_ok=True)
        return group

    def set_limits(self, memory_bytes: int, max_processes: int) -> None:
        (self.pids / "pids.max").write_text(str(max_processes))
        if self.is_v2:
            memory_file, swap_file, swap_bytes = "memory.max", "memory.swap.max", 0
        else:
            memory_file, swap_file = "memory.limit_in_bytes", "memory.memsw.limit_in_bytes"
            swap_bytes = memory_bytes
        (self.memory / memory_file).write_text(str(memory_bytes))
        if (self.memory / swap_file).exists():
            (self.memory / swap_file).write_text(str(swap_bytes))

    def get_attach_paths(self) -> list[Path]:
        """Return the files to which a single-threaded process writes `0` to join this cgroup."""
        # On v1, moving one thread avoids a global lock that takes milliseconds to acquire.
        name = "cgroup.procs" if self.is_v2 else "tasks"
        return [directory / name for directory in self._directories]

    def has_oom_kill(self) -> bool:
        name = "memory.events" if self.is_v2 else "memory.oom_control"
        return _read_counter(self.memory / name, "oom_kill") > 0

    def has_hit_pids_limit(self) -> bool:
        return _read_counter(self.pids / "pids.events", "max") > 0

    def list_pids(self) -> list[int]:
        return [int(pid) for pid in (self.pids / "cgroup.procs").read_text().split()]

    def kill_processes(self) -> None:
        """Send SIGKILL to every member process, and block until none is left."""
        while pids := self.list_pids():
            (self.pids / "pids.max").write_text("0")
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            _wait_for_exit(pids[0])

    def remove_children(self) -> None:
        """Kill and remove every child group."""
        names = {path.name for directory in self._directories for path in directory.glob("*/")}
        for name in names:
            if any((directory / name).is_dir() for directory in self._directories):
                self.create_child(name).remove()

    def remove(self) -> None:
        self.kill_processes()
        for directory in self._directories:
            while not _try_rmdir(directory):
                time.sleep(0.001)


def _wait_for_exit(pid: int) -> None:
    """Wait for `pid` to exit, with a short timeout because the pid may have been reused."""
    with suppress(ProcessLookupError), closing_fd(open_pidfd(pid)) as pidfd:
        poller = select.poll()
        poller.register(pidfd, select.POLLIN)
        poller.poll(_EXIT_TIMEOUT_MS)


def _try_rmdir(directory: Path) -> bool:
    try:
        directory.rmdir()
    except OSError as error:
        # An exiting process leaves cgroup.procs shortly before it releases the cgroup.
        if error.errno == errno.EBUSY:
            return False
        raise
    return True


def _find_current_cgroup(mounts: list[Mount], controller: str) -> Path | None:
    """Return this process's cgroup for the v1 `controller`, or for v2 if `controller` is ""."""
    for line in os.fsdecode(Path("/proc/self/cgroup").read_bytes()).split("\n")[:-1]:
        _, controllers, path = line.split(":", 2)
        if controller not in controllers.split(","):
            continue
        for mount in mounts:
            is_v1 = mount.filesystem_type == "cgroup" and controller in mount.options
            is_v2 = mount.filesystem_type == "cgroup2" and not controller
            if (is_v1 or is_v2) and Path(path).is_relative_to(mount.root):
                return mount.mount_point / Path(path).relative_to(mount.root)
    return None


def _delegate_controllers(group: Path) -> None:
    with (group / "cgroup.subtree_control").open("r+") as control:
        control.write("+memory +pids")


def _read_counter(file: Path, name: str) -> int:
    return int(dict(line.split() for line in file.read_text().splitlines())[name])
