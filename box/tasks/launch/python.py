"""Exposing the service's Python interpreter and libraries inside a sandbox."""

import sys
from functools import cache
from pathlib import Path

from box.sandbox.command import Program

_WORKERS = Path(__file__).parents[2] / "workers"
# Bound at fixed paths, because the real ones may be below a home directory or /work.
_PYTHON = "/run/box/python"
_LIBRARIES = "/run/box/lib"
_COMMAND = "/run/box/bin/box"


@cache
def build_command_program() -> Program:
    """Return the files and binds of every task's `box` command, which uses no library. Blocks."""
    interpreter, binds = _locate_interpreter()
    source = (_WORKERS / "broker.py").read_bytes()
    return Program([], files={_COMMAND: f"#!{interpreter} -IS\n".encode() + source}, binds=binds)


@cache
def build_worker_program() -> Program:
    """Return the worker launcher. Append a `box.workers` module name to its `argv`. Blocks."""
    packages = [Path(entry) for entry in sys.path if entry.endswith("-packages")]
    binds = {f"{_LIBRARIES}/{index}": path for index, path in enumerate(packages) if path.is_dir()}
    launcher = (
        f"#!{_locate_interpreter()[0]} -IS\nimport importlib, sys\n"
        f"sys.path += {[_LIBRARIES, *binds]!r}\n"
        "importlib.import_module('box.workers.' + sys.argv[1]).main()\n"
    )
    files = {"/run/box/worker": launcher.encode(), f"{_LIBRARIES}/box/__init__.py": b""}
    binds[f"{_LIBRARIES}/box/workers"] = _WORKERS
    return Program(["/run/box/worker"], files=files, binds=binds)


def _locate_interpreter() -> tuple[str, dict[str, Path]]:
    program, prefix = Path(getattr(sys, "_base_executable", "")).resolve(), Path(sys.base_prefix)
    if program.is_relative_to("/usr"):
        return str(program), {}
    binds = {_PYTHON: prefix.resolve()}
    # A shared build loads libpython from its original path.
    for library in (prefix / "lib").glob("libpython3*.so.*"):
        if not library.is_relative_to("/work"):
            binds[str(library)] = library
    return f"{_PYTHON}/{program.relative_to(prefix.resolve())}", binds
