import pytest

from tests.api.callers import Network
from tools.scratch.box import ScratchBox
from tools.scratch.machine import isolate_process, remove_tree


@pytest.fixture(scope="module")
def network():
    with Network() as network:
        yield network


@pytest.fixture(scope="module")
def server(request):
    """A module-scoped box that listens on all addresses, like GurtOS Server."""
    directory = isolate_process() / request.path.stem
    with ScratchBox(directory, BOX_LISTEN="::") as box:
        yield box
    assert "Traceback" not in box.service_log.read_text(), box.service_log.read_text()
    remove_tree(directory)
