"""`python crashing_service.py CRASH_POINT DIRECTORY serve` runs a box that is killed during a Keep.

The crash points are defined by what is on disk, so that they apply to every version.
"""

import os
import runpy
import signal
import sys
from pathlib import Path

crash_point, directory = sys.argv.pop(1), Path(sys.argv.pop(1))
home = Path(os.environ["BOX_HOME"])


def is_at_crash_point(event):
    if crash_point == "staging":
        return event == "open" and any(name.startswith(".box-") for name in os.listdir(directory))
    if crash_point == "before_commit":
        return event == "open" and (directory / "added.txt").exists()
    return event == "os.remove" and b'"transaction"' in (home / "log.jsonl").read_bytes()


def kill_at_crash_point(event, arguments):
    if event in ("open", "os.remove") and is_keep_running() and is_at_crash_point(event):
        os.kill(os.getpid(), signal.SIGKILL)


def is_keep_running():
    return (home / "journal").is_dir() and bool(os.listdir(home / "journal"))


sys.addaudithook(kill_at_crash_point)
runpy.run_module("box", run_name="__main__")
