"""Loads modules of `desktop.app` without importing the package, which requires GTK."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import desktop


def load_app_module(module):
    return SimpleNamespace(**runpy.run_path(Path(desktop.__file__).parent / f"app/{module}.py"))
