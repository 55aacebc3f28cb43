"""Every test runs in private namespaces, against the real kernel."""

import itertools
import os

import pytest
from hypothesis import HealthCheck, settings

from tools.scratch.box import ScratchBox
from tools.scratch.machine import OWNER_ID, isolate_process, remove_tree

SCRATCH = isolate_process()
_counter = itertools.count()

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def _create_directory(parent, uid=0):
    path = parent / f"t{next(_counter)}"
    path.mkdir()
    os.chown(path, uid, uid)
    return path


def _stop_and_check(box):
    box.stop()
    assert "Traceback" not in box.service_log.read_text(), box.service_log.read_text()


@pytest.fixture
def scratch_directory():
    """An empty, root-owned directory that every account can traverse."""
    path = _create_directory(SCRATCH)
    yield path
    remove_tree(path)


@pytest.fixture
def directory():
    """An empty directory in the owner's home, which the owner owns."""
    parent = _create_directory(SCRATCH / "owner", OWNER_ID)
    (parent / "receipts").mkdir()
    os.chown(parent / "receipts", OWNER_ID, OWNER_ID)
    yield parent / "receipts"
    remove_tree(parent)


@pytest.fixture(scope="session")
def shared_box():
    box = ScratchBox(_create_directory(SCRATCH))
    box.start()
    yield box
    _stop_and_check(box)


@pytest.fixture
def box(shared_box):
    """One running box for all tests that neither restart it nor change its settings."""
    yield shared_box
    # A pending approval would appear on the pages of later tests.
    for state in ("queued", "running", "waiting"):
        for task in shared_box.get(f"/api/tasks?state={state}"):
            shared_box.call("POST", f"/api/tasks/{task['id']}/undo")


@pytest.fixture
def workspace():
    """A workspace name that no other test uses."""
    return f"w{next(_counter)}"


@pytest.fixture
def make_box(scratch_directory):
    """A factory of unstarted boxes. Its keyword arguments set environment variables."""
    boxes = []

    def create_box(**environment):
        boxes.append(ScratchBox(_create_directory(scratch_directory), **environment))
        return boxes[-1]

    yield create_box
    for box in boxes:
        box.service_log.touch()
        _stop_and_check(box)


@pytest.fixture
def dedicated_box(make_box):
    """A running box that no other test shares."""
    box = make_box()
    box.start()
    return box
