"""Fixtures that start a service, a desktop session and the app once per test module."""

import re

import pytest

from tests.desktop.app.driver import AppDriver
from tools.scratch.box import ScratchBox
from tools.scratch.machine import isolate_process


@pytest.fixture(scope="module")
def running_app(open_session, request):
    box = ScratchBox(isolate_process() / request.module.__name__, BOX_LISTEN="::")
    with box, open_session(box) as session:
        yield AppDriver(session, box, *getattr(request.module, "ARGUMENTS", ()))
    assert "Traceback" not in box.service_log.read_text()


@pytest.fixture
def app(running_app):
    output_offset = len(running_app.program.output)
    yield running_app
    assert not re.search("Traceback|CRITICAL|WARNING", running_app.program.output[output_offset:])


@pytest.fixture
def screen(app):
    return app.screen
