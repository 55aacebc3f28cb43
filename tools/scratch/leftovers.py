"""Finds the processes and cgroups of a box."""

from contextlib import suppress
from pathlib import Path

from box.linux.processes import run_program
from box.store.layout import Home


def find_processes(text: str) -> list[int]:
    pids = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if text.encode() in file.read_bytes():
                pids.append(int(file.parent.name))
    return pids


def list_cgroups(home: Path) -> set[str]:
    """Return the cgroup names with the tag of `home` removed. The service's own is `box-`."""
    tag = Home(home).tag
    groups = run_program(
        "find", "/sys/fs/cgroup", "-type", "d", "-path", f"*/box-{tag}*", ok_statuses=(0, 1)
    )
    return {line.rpartition("/")[2].replace(tag, "") for line in groups.decode().split()}
