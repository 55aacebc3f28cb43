"""Installs the image's Python packages with the host's pip and its configuration."""

import sys
import tempfile
from pathlib import Path

from packaging.markers import Marker

from tools.cache import CHECKOUT
from tools.commands import run

PIP = [sys.executable, "-m", "pip", "--quiet"]
REQUIREMENTS = CHECKOUT / "requirements.txt"
PYTHON_VERSION = (CHECKOUT / ".python-version").read_text().strip()

MARKERS = {"platform_machine": "x86_64"}
# Debian 13 has glibc 2.41.
TARGET = [
    "--platform=manylinux2014_x86_64",
    *(f"--platform=manylinux_2_{minor}_x86_64" for minor in range(17, 42)),
]


def get_image_pins(lock: str) -> list[str]:
    """Return the pins whose markers match the image. pip would evaluate them for the host."""
    pins = []
    for line in lock.replace("\\\n", "").splitlines():
        requirement, *hashes = line.split("--hash=")
        pin, _, marker = requirement.partition(";")
        if not marker or Marker(marker).evaluate(MARKERS):
            pins.append(" --hash=".join(part.strip() for part in (pin, *hashes)))
    return pins


def install_locked_packages(site_packages: Path) -> None:
    """Install the wheels of `requirements.txt` for the image's platform, checking their hashes."""
    with tempfile.NamedTemporaryFile("w") as pins:
        print(*get_image_pins(REQUIREMENTS.read_text()), sep="\n", file=pins, flush=True)
        options = ["--only-binary=:all:", "--no-deps", "--require-hashes", "--no-compile", *TARGET]
        run([*PIP, "install", *options, "-r", pins.name, "--target", site_packages])


def build_wheel(directory: Path) -> Path:
    run([*PIP, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", directory, CHECKOUT])
    return next(directory.glob("gurtos-*.whl"))
