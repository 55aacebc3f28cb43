"""Compiles PyGObject for the image's Python. It has no wheels, and Debian's is for Debian's."""

import ast
import os
import sys
from functools import cache
from pathlib import Path

from tools.cache import CHECKOUT, compute_digest, get_or_create
from tools.commands import print_status, run
from tools.interpreter.conda import LOCK_FILE
from tools.interpreter.runtime import SITE_PACKAGES, build_runtime, compile_bytecode
from tools.toolstree import build_debian_tree

REQUIREMENTS = CHECKOUT / "requirements-desktop.txt"
_BUILD_REQUIREMENTS = Path(__file__).with_name("requirements-meson.txt")
_COMPILER_PACKAGES = [
    "ca-certificates",
    "gcc",
    "libc6-dev",
    "libgirepository-2.0-dev",
    "ninja-build",
    "pkgconf",
]
_HOST_NETWORK_FILES = ["/etc/hosts", "/etc/resolv.conf", "/etc/ssl/certs"]
# The app draws nothing with cairo.
_BUILD_SCRIPT = """
/mnt/runtime/bin/python -m venv /tmp/venv
export PATH=/tmp/venv/bin:/usr/bin CC=gcc LDFLAGS=-s
export C_INCLUDE_PATH=$(echo /mnt/runtime/include/python*)
pip install --no-deps --require-hashes -r /mnt/requirements-meson.txt
pip install --no-deps --require-hashes -r /mnt/requirements-desktop.txt \
    --no-build-isolation --no-compile --target "$1" \
    --config-settings=setup-args=-Dpycairo=disabled --config-settings=setup-args=-Dtests=false
"""


@cache
def build_pygobject() -> Path:
    """Returns a cached directory whose content goes over that of `build_runtime()`."""
    key = compute_digest(LOCK_FILE, REQUIREMENTS, _BUILD_REQUIREMENTS, Path(__file__))
    return get_or_create("pygobject", key, _compile_pygobject)


def _compile_pygobject(output_directory: Path) -> None:
    compiler_tree = build_debian_tree("compiler", "a C compiler", _COMPILER_PACKAGES)
    runtime = build_runtime()
    print_status("Compiling PyGObject")
    command: list[str | Path] = ["bwrap", "--die-with-parent", "--ro-bind", compiler_tree, "/"]
    command += ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--tmpfs", "/mnt"]
    command += ["--ro-bind", runtime, "/mnt/runtime", "--bind", output_directory, "/mnt/output"]
    for lock_file in (REQUIREMENTS, _BUILD_REQUIREMENTS):
        command += ["--ro-bind", lock_file, f"/mnt/{lock_file.name}"]
    for path in _HOST_NETWORK_FILES:
        command += ["--ro-bind-try", path, path]
    for name, value in _read_pip_settings().items():
        command += ["--setenv", name, value]
    command += ["--setenv", "HOME", "/tmp", "--unsetenv", "TMPDIR", "--chdir", "/tmp"]
    run([*command, "sh", "-euc", _BUILD_SCRIPT, "sh", f"/mnt/output/{SITE_PACKAGES}"])
    compile_bytecode(output_directory, runtime)


def _read_pip_settings() -> dict[str, str]:
    """Returns the global options in the host's `pip.conf`, such as a mirror, as variables."""
    settings = {}
    for line in run([sys.executable, "-m", "pip", "config", "list"]).splitlines():
        key, _, value = line.partition("=")
        if key.startswith("global."):
            name = "PIP_" + key.removeprefix("global.").replace("-", "_").upper()
            settings[name] = os.environ.get(name, ast.literal_eval(value))
    return settings
