"""Runs the released version and the current one on the same state."""

import sys
from contextlib import contextmanager

from tools.released_version import get_released_python
from tools.scratch.box import ScratchBox

# The version that writes the state, and the version that then opens it.
TRANSITIONS = {"update": ("released", "current"), "rollback": ("current", "released")}


def create_box(version, directory, entry_point=("-m", "box")):
    """Return a box of `version` that is not started, with its state in `directory`."""
    python = get_released_python() if version == "released" else sys.executable
    return ScratchBox(directory, (str(python), *entry_point))


@contextmanager
def run_box(version, directory):
    with create_box(version, directory) as box:
        yield box
    assert "Traceback" not in box.service_log.read_text(), box.service_log.read_text()
