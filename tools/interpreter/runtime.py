"""The image's `/usr/lib/gurtos`: the pinned Python and the locked packages, compiled."""

import shutil
from functools import cache
from pathlib import Path

from tools.cache import compute_digest, get_or_create
from tools.commands import print_status, run
from tools.interpreter.conda import LOCK_FILE, LockedPackage, install_packages, read_lock
from tools.toolstree import wrap_in_tools_tree
from tools.wheels import PYTHON_VERSION, REQUIREMENTS, install_locked_packages

PREFIX = Path("/usr/lib/gurtos")
STANDARD_LIBRARY = f"lib/python{PYTHON_VERSION}"
SITE_PACKAGES = f"{STANDARD_LIBRARY}/site-packages"

# Debian 13 lacks these libraries, or has older ones. The others are Debian's, so that OpenSSL gets
# Debian's security updates and reads Debian's CA bundle.
CONDA_PACKAGES = {"python", "libexpat", "libmpdec", "libsqlite"}
_UNUSED_FILES = [
    "CACHEDIR.TAG",
    "bin/[!p]*",
    "bin/pydoc*",
    "bin/python*-config",
    "conda-meta",
    "share/man",
    "share/python_compiler_compat",
    "ssl",
    "lib/*.a",
    "lib/pkgconfig",
    f"{STANDARD_LIBRARY}/config-*",
    *(
        f"{STANDARD_LIBRARY}/{name}"
        for name in ("curses", "idlelib", "pydoc_data", "test", "tkinter", "turtle*")
    ),
    *(
        f"{STANDARD_LIBRARY}/lib-dynload/{name}"
        for name in ("_curses*", "*_test*", "_tkinter*", "*xx*", "readline*")
    ),
    f"{SITE_PACKAGES}/bin",
]
_IMPORT_EXTENSION_MODULES = """
import importlib, pathlib, sys
for path in pathlib.Path(sys.argv[1]).glob("*.so"):
    importlib.import_module(path.name.partition(".")[0])
"""


@cache
def build_runtime() -> Path:
    """Returns a cached directory whose content is to be mounted or copied at `PREFIX`."""
    return get_or_create(
        "runtime", compute_digest(LOCK_FILE, REQUIREMENTS, Path(__file__)), _fill_runtime
    )


def compile_bytecode(directory: Path, runtime: Path) -> None:
    """Compiles `directory`, which mirrors `PREFIX`. On a read-only /usr, Python could not."""
    options = ["-qf", "-j0", "--invalidation-mode=unchecked-hash", "-s/mnt/work", f"-p{PREFIX}"]
    _run_python(runtime, directory, "-m", "compileall", *options, "/mnt/work/lib")


def list_conda_packages() -> list[LockedPackage]:
    return [package for package in read_lock() if package.name in CONDA_PACKAGES]


def _fill_runtime(directory: Path) -> None:
    print_status(f"Fetching Python {PYTHON_VERSION} and the locked packages for the image")
    install_packages(list_conda_packages(), directory, PREFIX)
    install_locked_packages(directory / SITE_PACKAGES)
    for pattern in _UNUSED_FILES:
        for path in list(directory.glob(pattern)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
    binaries = [directory / "bin/python", *directory.glob(f"{STANDARD_LIBRARY}/lib-dynload/*.so")]
    names = [binary.resolve().relative_to(directory) for binary in binaries]
    run(wrap_in_tools_tree(["strip", "--strip-unneeded", *names], directory))
    # This fails if one of Debian's libraries lacks a symbol that the build needs.
    extension_directory = f"/mnt/work/{STANDARD_LIBRARY}/lib-dynload"
    _run_python(directory, directory, "-c", _IMPORT_EXTENSION_MODULES, extension_directory)
    compile_bytecode(directory, directory)


def _run_python(runtime: Path, working_directory: Path, *arguments: str) -> None:
    command = ["/mnt/runtime/bin/python", "-IB", *arguments]
    run(wrap_in_tools_tree(command, working_directory, {"runtime": runtime}))
