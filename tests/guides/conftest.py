"""A box with the manual's default paths and addresses, inside the test namespaces."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from box.linux.fs.durability import write_atomically
from box.linux.mounts import unmount
from box.linux.processes import run_program
from tests.guides.runner import GuideRunner
from tools.scratch.box import ScratchBox
from tools.scratch.machine import chown_to_owner, get_owner_account

ADDRESS = ("192.168.1.20/32", "dev", "lo")


@pytest.fixture
def guide_runner(scratch_directory):
    with ExitStack() as cleanup:
        for name, mount_point in (
            ("lib", Path("/var/lib")),
            ("home", Path(get_owner_account().home)),
        ):
            (scratch_directory / name).mkdir()
            run_program("mount", "--bind", scratch_directory / name, mount_point)
            cleanup.callback(unmount, mount_point)
        chown_to_owner(scratch_directory / "home")
        # The cgroup name derives from the resolved BOX_HOME, and must be unique among all tests.
        (scratch_directory / "box").mkdir()
        Path("/var/lib/box").symlink_to(scratch_directory / "box")
        run_program("ip", "address", "add", *ADDRESS)
        cleanup.callback(run_program, "ip", "address", "delete", *ADDRESS)
        box = ScratchBox(
            scratch_directory, BOX_HOME="/var/lib/box", BOX_PORT="7700", BOX_LISTEN="::"
        )
        box.vault.parent.mkdir()
        write_atomically(box.vault.with_name("identity.key"), os.urandom(32))
        yield GuideRunner(cleanup.enter_context(box), cleanup)
    assert "Traceback" not in box.service_log.read_text()
