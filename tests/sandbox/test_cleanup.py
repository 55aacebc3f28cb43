"""A sandbox starts before its task's `running` state is logged, and that write can fail."""

import asyncio
from contextlib import closing

import pytest

from box.errors import DiskFull
from box.linux.sockets import listen_unix
from box.models.settings import Settings
from box.sandbox.command import Program, TaskUser
from box.sandbox.overlay import LowerLayers, mount_task_overlay
from box.sandbox.pool import SandboxPool
from box.sandbox.sandbox import Sandbox
from box.store.config import Config
from box.store.layout import Home
from tools.scratch.box import wait_until
from tools.scratch.leftovers import find_processes, list_cgroups


@pytest.mark.parametrize("has_started", [False, True])
async def test_a_sandbox_is_terminated_if_wait_is_never_called(scratch_directory, has_started):
    home, config = (
        Home(scratch_directory),
        Config.from_environment({"BOX_HOME": str(scratch_directory)}),
    )
    paths = home.get_task_paths("t1")
    paths.base.mkdir(parents=True)
    program = Program(
        ["sh", "-c", f"touch started; while :; do sleep 1; done; : {scratch_directory}"]
    )

    async def fail_before_wait(sandbox, uid):
        async with sandbox.prepare_launch(program):
            mount_task_overlay(paths, uid, [LowerLayers(paths.base, ["."], {0: uid}, {0: uid})])
            with listen_unix(paths.broker_socket, uid):
                if has_started:
                    sandbox.start()
                    await asyncio.to_thread(wait_until, (paths.upper / "started").exists)
                raise DiskFull("The log cannot be written.")

    with closing(SandboxPool(home, config, 8888)) as pool, pool.ids.lease_uid() as uid:
        with pytest.raises(DiskFull):
            await fail_before_wait(Sandbox(pool, paths, TaskUser("t1", uid), Settings()), uid)
        assert (find_processes(str(scratch_directory)), list_cgroups(scratch_directory)) == (
            [],
            {"box-"},
        )
    assert (paths.upper / "started").exists() == has_started
