"""The mounts, cgroups, firewall chains and processes of a box, for leak checks."""

from box.linux.mounts import list_mounts_below
from box.linux.processes import run_program
from box.store.layout import Home
from tools.scratch.leftovers import find_processes, list_cgroups


def list_resources(box):
    tag = Home(box.home).tag
    return {
        "mounts": sorted(
            str(mount_point.relative_to(box.home)) for mount_point in list_mounts_below(box.home)
        ),
        "cgroups": list_cgroups(box.home),
        "chains": run_program("nft", "list", "ruleset").decode().count(f"chain tasks_{tag}"),
        "processes": find_processes(f"{box.home}/tasks"),
    }


IDLE = {"mounts": ["views/home"], "cgroups": {"box-"}, "chains": 1, "processes": []}
STOPPED = {"mounts": [], "cgroups": set(), "chains": 0, "processes": []}
