"""Fixtures for sessions that run GNOME programs, which `python -m tools.desktop` fetches."""

import signal
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tools.desktop.session import Session
from tools.desktop.shell import start_shell
from tools.scratch.box import ScratchBox
from tools.scratch.machine import isolate_process


def _create_directory():
    directory = Path(tempfile.mkdtemp(prefix="desktop-", dir=isolate_process()))
    directory.chmod(0o755)
    return directory


@contextmanager
def _open_checked_session(box, account="owner"):
    with Session(_create_directory(), box, account) as session:
        yield session
    print(session.output)
    assert "Traceback" not in session.output
    assert "JS ERROR" not in session.output


@pytest.fixture(scope="session")
def open_session():
    """Return the session context manager, for fixtures with a scope wider than one test."""
    return _open_checked_session


@pytest.fixture
def make_session():
    """Yield a factory, `(box, account="owner")`, of sessions that close after the test."""
    with ExitStack() as sessions:
        yield lambda *arguments: sessions.enter_context(_open_checked_session(*arguments))


@pytest.fixture
def session(dedicated_box, make_session):
    """The owner's session, connected to the test's dedicated service."""
    return make_session(dedicated_box)


@pytest.fixture(scope="session")
def _shell_session():
    with ScratchBox(_create_directory()) as box, _open_checked_session(box) as session:
        start_shell(session)
        yield session


@pytest.fixture
def gnome(_shell_session, directory):
    """A shared GNOME Shell session and its service, `gnome.box`.

    Teardown stops the test's programs, and undoes its tasks before their directory is removed.
    """
    session, program_count = _shell_session, len(_shell_session.programs)
    session.screen.program = None
    yield session
    for program in session.programs[program_count:]:
        program.stop(signal.SIGKILL)
    session.kill_name_owner("org.gurtos.App")
    for task in session.box.get("/api/tasks"):
        session.box.post(f"/api/tasks/{task['id']}/undo")
    assert "Traceback" not in session.output, session.output
