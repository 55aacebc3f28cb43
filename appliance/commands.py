"""Subprocess and mount helpers."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from appliance.errors import ApplianceError


def run_command(*command: str | Path, stdin: str = "", timeout: float | None = None) -> str:
    """Run `command` and return its stdout. Pass secrets in `stdin`, never as arguments."""
    try:
        result = subprocess.run(
            command, input=stdin, capture_output=True, text=True, errors="replace", timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise ApplianceError(f"{command[0]} timed out after {timeout} seconds") from None
    if result.returncode:
        reason = " ".join(result.stderr.strip().splitlines()[-3:])
        raise ApplianceError(f"{command[0]} failed: {reason or f'status {result.returncode}'}")
    return result.stdout


@contextmanager
def mount_temporarily(device: str | Path, filesystem_types: str, *options: str) -> Iterator[Path]:
    # TemporaryDirectory would delete the filesystem's contents if the unmount failed.
    mount_point = Path(tempfile.mkdtemp())
    run_command("mount", "--types", filesystem_types, *options, device, mount_point)
    try:
        yield mount_point
    finally:
        run_command("umount", mount_point)
        mount_point.rmdir()
