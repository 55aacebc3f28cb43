"""Linux accounts, and permission checks that the kernel performs with an account's credentials."""

import ctypes
import os
import platform
import pwd
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from box.linux.syscalls import check_errno, libc

_SYS_SETGROUPS = {"x86_64": 116, "aarch64": 159}


@dataclass(frozen=True)
class Account:
    name: str
    uid: int
    gid: int
    groups: tuple[int, ...] = ()
    home: str = "/"


def find_account(name: str) -> Account | None:
    try:
        entry = pwd.getpwnam(name)
    except KeyError, ValueError:
        return None
    groups = tuple(os.getgrouplist(name, entry.pw_gid))
    return Account(name, entry.pw_uid, entry.pw_gid, groups, entry.pw_dir)


@contextmanager
def impersonate_account(account: Account) -> Iterator[None]:
    """Set the calling thread's fsuid, fsgid and supplementary groups to those of `account`."""
    original_groups = os.getgroups()
    _set_thread_groups(account.groups)
    libc.setfsgid(account.gid)
    libc.setfsuid(account.uid)
    try:
        yield
    finally:
        libc.setfsuid(os.geteuid())
        libc.setfsgid(os.getegid())
        _set_thread_groups(original_groups)


def has_access(account: Account, mode: int, path: str, dir_fd: int | None = None) -> bool:
    """Return whether `account` has the access(2) `mode` on `path`, including through ACLs."""
    with impersonate_account(account):
        return os.access(path, mode, dir_fd=dir_fd, effective_ids=True, follow_symlinks=False)


def _set_thread_groups(groups: Sequence[int]) -> None:
    # libc's setgroups would change every thread of the process.
    array = (ctypes.c_uint32 * len(groups))(*groups)
    check_errno(libc.syscall(_SYS_SETGROUPS[platform.machine()], len(groups), array))
