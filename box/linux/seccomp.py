"""The sandbox's seccomp filter, compiled by libseccomp."""

import ctypes
import errno
import os
import socket
from functools import cache

from box.linux.fs.tree import closing_fd
from box.linux.syscalls import CLONE_NEWUSER, create_memfd

_SCMP_ACT_ALLOW = 0x7FFF0000
_SCMP_ACT_ERRNO = 0x00050000
_SCMP_CMP_MASKED_EQ = 7
_LOW_32_BITS = 0xFFFFFFFF

# These are not namespaced, or expose a large attack surface that no task needs.
_DENIED_SYSCALLS = (
    "add_key",
    "keyctl",
    "request_key",
    "bpf",
    "perf_event_open",
    "userfaultfd",
    "syslog",
)
# These take their flags from memory, which a filter cannot read. Callers fall back on ENOSYS.
_ENOSYS_SYSCALLS = ("clone3", "io_uring_setup")
# (syscall, mask, value), compared with the first argument. Network namespaces do not isolate vsock.
_CONDITIONALLY_DENIED_SYSCALLS = (
    ("unshare", CLONE_NEWUSER, CLONE_NEWUSER),
    ("clone", CLONE_NEWUSER, CLONE_NEWUSER),
    ("socket", _LOW_32_BITS, socket.AF_VSOCK),
)


class _Comparison(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("mask", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
    )


@cache
def compile_sandbox_filter() -> bytes:
    """Return a BPF program for `bwrap --seccomp`. It kills a process that uses a foreign ABI."""
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(_SCMP_ACT_ALLOW))

    def check_result(result: int) -> None:
        if result < 0:
            raise OSError(-result, f"libseccomp: {os.strerror(-result)}")

    def deny_syscall(syscall: str, error_number: int, *conditions: _Comparison) -> None:
        number = library.seccomp_syscall_resolve_name(syscall.encode())
        array = (_Comparison * len(conditions))(*conditions)
        action = _SCMP_ACT_ERRNO | error_number
        check_result(library.seccomp_rule_add_array(context, action, number, len(array), array))

    try:
        for syscall in _DENIED_SYSCALLS:
            deny_syscall(syscall, errno.EPERM)
        for syscall in _ENOSYS_SYSCALLS:
            deny_syscall(syscall, errno.ENOSYS)
        for syscall, mask, value in _CONDITIONALLY_DENIED_SYSCALLS:
            deny_syscall(syscall, errno.EPERM, _Comparison(0, _SCMP_CMP_MASKED_EQ, mask, value))
        with closing_fd(create_memfd("seccomp")) as program_fd:
            check_result(library.seccomp_export_bpf(context, program_fd))
            return os.pread(program_fd, 1 << 16, 0)
    finally:
        library.seccomp_release(context)
