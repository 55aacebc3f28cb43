"""The kernel resources and temporary files of an idle box, for leak detection."""

import os
from contextlib import suppress
from pathlib import Path

from box.linux.fs import btrfs
from box.linux.mounts import list_mounts_below
from box.linux.processes import run_program
from tools.scratch.box import ScratchBox
from tools.scratch.leftovers import find_processes, list_cgroups

type ResourceUsage = dict[str, list[str]]


def get_resource_usage(box: ScratchBox) -> ResourceUsage:
    home, disk = box.home, box.home.parent
    snapshots = (
        run_program("btrfs", "subvolume", "list", "-s", disk) if btrfs.is_btrfs(disk) else b""
    )
    temporary_patterns = (
        "trash/*",
        "journal/*",
        *(f"tasks/*/{name}" for name in ("root", "work", "seal*")),
    )
    return {
        "mounts": sorted(map(str, list_mounts_below(home))),
        "snapshots": snapshots.decode().splitlines(),
        "processes": sorted({*_list_children(box.pid), *map(str, find_processes(str(home)))}),
        "cgroups": sorted(list_cgroups(home)),
        "descriptors": sorted(_list_descriptors(box.pid)),
        "temporary files": [
            str(path) for pattern in temporary_patterns for path in home.glob(pattern)
        ],
    }


def _list_children(pid: int) -> list[str]:
    """Return the child pids of `pid`, including zombies."""
    return run_program("pgrep", "--parent", str(pid), ok_statuses=(0, 1)).decode().split()


def _list_descriptors(pid: int) -> list[str]:
    """Return the target of each open descriptor, without socket and pipe inode numbers."""
    targets = []
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            targets.append(os.readlink(descriptor).partition(":[")[0])
    return targets
