"""Creates user namespaces that serve only as the id maps of id-mapped mounts."""

import ctypes
import os
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from box.linux.syscalls import CLONE_NEWUSER, check_errno, libc

_ID_COUNT = 2**32 - 1
_CLONE_VM = 0x100
_CLONE_FILES = 0x400
_CLONE_VFORK = 0x4000


def format_id_map(mapping: Mapping[int, int]) -> str:
    """Return uid_map or gid_map text that applies `mapping` and maps unused ids to themselves."""
    lines = [f"{disk_id} {mapped_id} 1" for disk_id, mapped_id in mapping.items()]
    start = 0
    for used_id in sorted({*mapping, *mapping.values(), _ID_COUNT}):
        if used_id > start:
            lines.append(f"{start} {start} {used_id - start}")
        start = used_id + 1
    return "\n".join(lines)


@contextmanager
def create_idmap_namespace(uids: Mapping[int, int], gids: Mapping[int, int]) -> Iterator[int]:
    """Yield the descriptor of a user namespace with these maps, for `mounts.bind_idmapped`."""
    # A CLONE_VM child that exits immediately costs 0.1 ms and cannot be leaked. Its namespace
    # exists until it is reaped.
    stack = ctypes.create_string_buffer(16384)
    stack_top = ctypes.c_void_p(ctypes.addressof(stack) + len(stack))
    flags = CLONE_NEWUSER | _CLONE_VM | _CLONE_FILES | _CLONE_VFORK | signal.SIGCHLD
    pid = check_errno(libc.clone(libc._exit, stack_top, flags, None), "user namespace")
    try:
        Path(f"/proc/{pid}/uid_map").write_text(format_id_map(uids))
        Path(f"/proc/{pid}/gid_map").write_text(format_id_map(gids))
        namespace_fd = os.open(f"/proc/{pid}/ns/user", os.O_RDONLY)
    finally:
        os.waitpid(pid, 0)
    try:
        yield namespace_fd
    finally:
        os.close(namespace_fd)
