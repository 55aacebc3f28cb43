"""Injects an error or SIGKILL at the Nth system call of a function, with no hook in the product."""

import errno
import os
import signal
import sys
import traceback
import warnings

_C_CALLS = {
    *("open", "mkdir", "rmdir", "unlink", "link", "symlink", "rename", "replace", "mknod"),
    *("write", "flush", "fsync", "sendfile", "pread", "listdir", "fork_exec"),
    *("chown", "lchown", "fchown", "chmod", "fchmod", "utime", "setxattr"),
}
_CTYPES_CALLS = {"_renameat2", "syncfs"}
_NOT_REACHED = 10


def raise_io_error():
    raise OSError(errno.EIO, "Injected")


def kill_self():
    os.kill(os.getpid(), signal.SIGKILL)


def run_with_fault(fault, call_number, function):
    """Run `function` in a child process, and call `fault` at system call `call_number`.

    Return False if `function` made fewer calls than that.
    """
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child_pid = os.fork()
    if child_pid == 0:
        os._exit(_run_child(fault, call_number, function))
    status = os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
    assert status in (0, _NOT_REACHED, -signal.SIGKILL), (
        f"Call {call_number} caused an unexpected error"
    )
    return status != _NOT_REACHED


def _run_child(fault, calls_left, function):
    def count_call(frame, event, callee):
        nonlocal calls_left
        is_c_call = event == "c_call" and callee.__name__ in _C_CALLS
        receiver = getattr(callee, "__self__", None)
        is_ctypes_call = event == "call" and frame.f_code.co_name in _CTYPES_CALLS
        if is_ctypes_call or (is_c_call and not isinstance(receiver, str | bytes)):
            calls_left -= 1
            if calls_left == 0:
                fault()

    sys.setprofile(count_call)
    try:
        function()
    except OSError:
        if calls_left > 0:
            traceback.print_exc()
            return 1
    except BaseException:
        traceback.print_exc()
        return 1
    return _NOT_REACHED if calls_left > 0 else 0
