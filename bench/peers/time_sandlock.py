"""Times scripts under Sandlock, in the current directory. `peer.py` runs this."""

import json
import os
import subprocess
import sys
import time

from sandlock import Sandbox  # type: ignore[import-not-found]

_SYSTEM_PATHS = list(
    filter(os.path.exists, ("/usr", "/lib", "/lib64", "/bin", "/etc", "/proc", "/dev"))
)


def _run_script(mode: str, script: str) -> None:
    """`workdir` turns on its copy-on-write layer, which it commits when the script succeeds."""
    directory = os.getcwd()
    # On the same filesystem as the directory, like the box's layers.
    storage = f"{directory}.sandlock"
    result = Sandbox(
        fs_readable=_SYSTEM_PATHS,
        fs_writable=[directory],
        workdir=directory,
        cwd=directory,
        fs_storage=storage,
    ).run(["sh", "-c", script])
    if not result.success or (script != "true" and not result.changes):
        raise RuntimeError(result.error or result.stderr.decode() or "The script changed no files.")
    if mode == "synced":
        subprocess.run(["sync", "-f", directory], check=True)


for line in sys.stdin:
    start_time = time.perf_counter()
    try:
        _run_script(*json.loads(line))
        print(json.dumps({"seconds": time.perf_counter() - start_time}), flush=True)
    except Exception as error:
        print(json.dumps({"error": str(error)}), flush=True)
