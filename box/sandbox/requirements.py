"""The host requirements of the sandbox, which `box serve` and `box doctor` both check."""

import os
import platform
import re
import socket
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from box.linux.cgroups import Cgroup
from box.linux.mounts import unmount
from box.linux.processes import find_program, run_program
from box.linux.seccomp import compile_sandbox_filter
from box.linux.sockets import enter_network_namespace, find_client_socket
from box.sandbox.ids import LAYER_ID
from box.sandbox.nftables import render_chain_rules
from box.sandbox.overlay import LowerLayers, mount_task_overlay
from box.store.layout import TaskPaths

_MIN_KERNEL_VERSION = (6, 5)
_PACKAGE_BY_PROGRAM = {
    "bwrap": "bubblewrap",
    "nft": "nftables",
    "setpriv": "util-linux",
    "diff": "diffutils",
    "find": "findutils",
    "tar": "tar",
}


@dataclass(frozen=True)
class RequirementResult:
    requirement: str
    problem: str | None
    """The error and its fix, or None if the requirement is met."""


def check_machine(home: Path) -> Iterator[RequirementResult]:
    if os.geteuid() != 0:
        yield RequirementResult("root", "The box must run as root. Use sudo.")
        return
    for requirement, probe, fix in _iterate_requirements(home):
        try:
            probe()
        except OSError as error:
            yield RequirementResult(requirement, f"The box needs {requirement}: {error}. {fix}")
        else:
            yield RequirementResult(requirement, None)


def _iterate_requirements(home: Path) -> Iterator[tuple[str, Callable[[], object], str]]:
    """Yield (requirement, probe, fix). A probe raises OSError if its requirement is not met."""
    yield "Linux 6.5 or newer", _probe_kernel, "On Debian 12, install the kernel from backports."
    for program, package in _PACKAGE_BY_PROGRAM.items():
        yield program, partial(find_program, program), f"Run: apt install {package}"
    yield "libseccomp", compile_sandbox_filter, "Run: apt install libseccomp2"
    yield "cgroups", _probe_cgroups, "Mount /sys/fs/cgroup with the memory and pids controllers."
    yield "network namespaces", _probe_network, "Use a kernel with NET_NS and INET_DIAG."
    yield "nftables", _probe_nftables, "Use a kernel with NF_TABLES_INET and NFT_REJECT."
    yield (
        f"id-mapped mounts and overlayfs in {home}",
        partial(_probe_overlay, home),
        "Put BOX_HOME on btrfs, ext4 or xfs, and allow user namespaces for root.",
    )


def _probe_kernel() -> None:
    release = platform.release()
    if tuple(map(int, re.findall(r"\d+", release)[:2])) < _MIN_KERNEL_VERSION:
        raise OSError(f"the running kernel is {release}")


def _probe_cgroups() -> None:
    Cgroup.create_parent(f"box-probe-{os.getpid()}").remove()


def _probe_network() -> None:
    with (
        enter_network_namespace(),
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as client,
    ):
        if find_client_socket(client.getsockname(), server.getsockname()) is None:
            raise OSError("the kernel does not report a socket's owner through sock_diag")


def _probe_nftables() -> None:
    run_program(
        "nft", "--check", "--file", "-", stdin=render_chain_rules("probe", LAYER_ID, LAYER_ID, 0)
    )


def _probe_overlay(home: Path) -> None:
    existing_directory = next(
        directory for directory in (home / "trash", home, *home.parents) if directory.is_dir()
    )
    with tempfile.TemporaryDirectory(dir=existing_directory, prefix=".probe-") as probe_directory:
        paths = TaskPaths(Path(probe_directory))
        paths.base.mkdir()
        mount_task_overlay(
            paths, LAYER_ID, [LowerLayers(paths.base, ["."], {0: LAYER_ID}, {0: LAYER_ID})]
        )
        unmount(paths.root)
