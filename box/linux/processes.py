"""Finds and runs system programs."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@cache
def find_program(name: str) -> str:
    path = shutil.which(name, path=SYSTEM_PATH)
    if path is None:
        raise FileNotFoundError(f"the program `{name}` is not installed")
    return path


def run_program(
    name: str, *arguments: str | Path, stdin: bytes = b"", ok_statuses: tuple[int, ...] = (0,)
) -> bytes:
    """Return the program's stdout. Raise OSError with its stderr if its status is not in `ok`."""
    result = subprocess.run(
        [find_program(name), *arguments],
        input=stdin,
        capture_output=True,
        env={"PATH": SYSTEM_PATH, "LC_ALL": "C"},
    )
    if result.returncode not in ok_statuses:
        raise OSError(f"{name}: {result.stderr.decode(errors='replace').strip()}")
    return result.stdout
