"""Private namespaces, accounts and filesystems, so that the real machine is never changed."""

import atexit
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from box.linux.accounts import Account
from box.linux.mounts import list_mounts_below, unmount
from box.linux.processes import run_program
from box.linux.sockets import bring_up_loopback
from box.linux.syscalls import CLONE_NEWNET, CLONE_NEWNS, unshare

OWNER_ID = 61001
GUEST_ID = 61002
TEAM_GID = 61100


@cache
def isolate_process() -> Path:
    """Move this process into new mount and network namespaces, and return a scratch directory.

    The namespace has two accounts: `owner`, who is also in the group `team`, and `guest`.
    """
    if os.geteuid() != 0:
        raise SystemExit("This runs a real box, so it needs root. Use sudo.")
    unshare(CLONE_NEWNS | CLONE_NEWNET)
    run_program("mount", "--make-rprivate", "/")
    # Mounts no longer propagate to the host. Make them shared again, as they are under systemd.
    run_program("mount", "--make-rshared", "/")
    run_program("mount", "-t", "tmpfs", "-o", "mode=755", "scratch", "/run")
    bring_up_loopback()
    scratch = Path(tempfile.mkdtemp(prefix="gurtos-", dir="/var/tmp"))
    scratch.chmod(0o755)
    atexit.register(remove_tree, scratch)
    users = {"owner": OWNER_ID, "guest": GUEST_ID}
    passwd = [f"{name}:x:{uid}:{uid}::{scratch}/{name}:/bin/sh" for name, uid in users.items()]
    _prepend_entries("passwd", passwd)
    _prepend_entries(
        "group", [*(f"{n}:x:{gid}:" for n, gid in users.items()), f"team:x:{TEAM_GID}:owner"]
    )
    for name, uid in users.items():
        (scratch / name).mkdir()
        os.chown(scratch / name, uid, uid)
    return scratch


def get_owner_account() -> Account:
    return Account(
        "owner", OWNER_ID, OWNER_ID, (OWNER_ID, TEAM_GID), str(isolate_process() / "owner")
    )


def chown_to_owner(path: Path) -> None:
    run_program("chown", "-hR", f"{OWNER_ID}:{OWNER_ID}", path)


def remove_tree(directory: Path) -> None:
    for mount_point in reversed(list_mounts_below(directory)):
        unmount(mount_point)
    run_program("rm", "-rf", "--one-file-system", directory)


@contextmanager
def mount_filesystem(kind: str, size_mb: int, mount_point: Path) -> Iterator[Path]:
    """Create a filesystem of type `kind` on a loop device, and mount it at `mount_point`."""
    mount_point.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=isolate_process(), suffix=".img") as image:
        image.truncate(size_mb << 20)
        run_program(f"mkfs.{kind}", "-q", image.name)
        run_program("mount", "-o", "loop", image.name, mount_point)
    try:
        yield mount_point
    finally:
        unmount(mount_point)


@contextmanager
def mount_data_partition(kind: str, size_mb: int, mount_point: Path) -> Iterator[Path]:
    """Mount a filesystem like the image's: noatime, with `home` and `state` subvolumes on btrfs."""
    with mount_filesystem(kind, size_mb, mount_point):
        run_program("mount", "-o", "remount,noatime", mount_point)
        for directory in (mount_point / "home", mount_point / "state"):
            run_program(
                "btrfs", "subvolume", "create", directory
            ) if kind == "btrfs" else directory.mkdir()
        yield mount_point


def _prepend_entries(database: str, lines: list[str]) -> None:
    original, private = Path("/etc", database), Path("/run", database)
    private.write_text("\n".join([*lines, original.read_text()]))
    run_program("mount", "--bind", private, original)
