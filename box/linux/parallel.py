"""Runs syscall-heavy jobs in parallel subprocesses.

Threads would spend half their time contending for the GIL, and would also slow the event loop.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from box.linux.syscalls import libc

_PR_SET_PDEATHSIG = 1


def run_in_subprocesses(jobs: Sequence[Callable[[], None]]) -> None:
    """Run each picklable job in a new interpreter, wait for all, and re-raise any OSError."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(_run_in_subprocess, jobs))


def _run_in_subprocess(job: Callable[[], None]) -> None:
    argv = [sys.executable, "-P", "-m", __name__, str(os.getpid())]
    result = subprocess.run(argv, input=pickle.dumps(job), stdout=subprocess.PIPE)
    if result.stdout:
        raise pickle.loads(result.stdout)
    if result.returncode:
        raise OSError(f"a helper process exited with status {result.returncode}")


def _run_job_from_stdin(parent_pid: int) -> None:
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    try:
        if os.getppid() == parent_pid:
            pickle.load(sys.stdin.buffer)()
    except OSError as error:
        pickle.dump(error, sys.stdout.buffer)


if __name__ == "__main__":
    _run_job_from_stdin(int(sys.argv[1]))
