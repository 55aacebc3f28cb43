"""The released version of the service, installed once for the compatibility tests.

Installing needs the network, so `python -m tools.released_version` runs before the tests do.
"""

import subprocess
from pathlib import Path

from tools.cache import CACHE, CHECKOUT, compute_digest, get_or_create

RELEASED_COMMIT = "ff81d3807cdc2362fef1083e2498d39246f47f72"
_CACHE_NAME = "released"
# The release ran on Debian's interpreter, whichever one this checkout uses.
_SYSTEM_PYTHON = Path("/usr/bin/python3")


def _get_cache_key() -> str:
    return compute_digest(RELEASED_COMMIT, _SYSTEM_PYTHON.resolve().name)


def get_released_python() -> Path:
    """Return the interpreter on which `-m box` runs `RELEASED_COMMIT`."""
    python = CACHE / f"{_CACHE_NAME}-{_get_cache_key()}" / "venv/bin/python"
    if not python.exists():
        raise FileNotFoundError(f"{python} is missing: run `python -m tools.released_version`.")
    return python


def _install_release(directory: Path) -> None:
    print(f"Installing the released commit {RELEASED_COMMIT[:7]}", flush=True)
    # Under sudo the checkout belongs to another account, which git refuses by default.
    git = ["git", "-c", f"safe.directory={CHECKOUT}", "-C", str(CHECKOUT)]
    archive = subprocess.run(
        [*git, "archive", RELEASED_COMMIT, "box", "identity", "firewall", "requirements.txt"],
        stdout=subprocess.PIPE,
    )
    if archive.returncode:
        raise SystemExit(
            f"git cannot read commit {RELEASED_COMMIT} in {CHECKOUT}. "
            "In a shallow clone, run `git fetch --unshallow`."
        )
    subprocess.run(["tar", "-x", "-C", directory], input=archive.stdout, check=True)
    subprocess.run([_SYSTEM_PYTHON, "-m", "venv", directory / "venv"], check=True)
    pip = [str(directory / "venv/bin/python"), "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--require-hashes", "-r", directory / "requirements.txt"], check=True)
    # The path is relative, because `cached` renames `directory` afterwards.
    (site_packages,) = directory.glob("venv/lib/python*/site-packages")
    (site_packages / "released.pth").write_text("../../../..\n")


if __name__ == "__main__":
    get_or_create(_CACHE_NAME, _get_cache_key(), _install_release)
