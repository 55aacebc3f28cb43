"""The app with a stopped service, a non-owner account, a long history or a pending update."""

import json
import os
import re
import sys

import pytest

from box import __version__
from box.eventlog.writer import LogWriter
from box.models.event_types import TaskCreated, TaskStateChanged
from box.store.layout import Home
from tests.desktop.app.driver import AppDriver
from tools.scratch.box import ScratchBox, wait_until

pytestmark = pytest.mark.slow

# Runs the service as on GurtOS, with the updater's files in a scratch directory.
SERVICE_SCRIPT = """
import os, pathlib, box.cli, box.store.updates as files
for name in ("ORIGIN", "STATE", "SWITCH", "PROGRESS"):
    setattr(files, f"{name}_FILE", pathlib.Path(os.environ["PATH"].split(":")[0], name))
box.cli.main()
"""


def test_app_shows_connection_errors_and_reconnects(make_box, make_session):
    box = make_box()
    app = AppDriver(make_session(box, "guest"), box)
    app.screen.find_widget("The Box Is Not Running")
    box.start()
    app.screen.find_widget("This Account Is Not the Owner")
    box.call("PUT", "/api/owner", {"user": "guest"}).expect_ok()
    app.screen.find_widget("Give an Agent a Folder")
    app.screen.press_keys("ctrl+f")
    app.screen.type_text("OLDEST")
    app.screen.find_widget("No Results")
    box.kill()
    app.screen.find_widget("The Box Is Not Running")

    writer, fields = LogWriter(Home(box.home), None), {"prompt": "true", "worker": "script"}
    for index in range(1200):
        task, title = f"t{index:09}", "Another" if index else "The oldest"
        created = TaskCreated(task=task, title=title, workspace="w", **fields)
        writer.write([created, TaskStateChanged(task=task, state="done", changed=0)])
    writer.close()
    box.start()
    app.screen.find_widget("The oldest", "list item")


def test_update_reboots_only_after_confirmation(scratch_directory, make_session):
    def write_json(name, **values):
        (scratch_directory / "next").write_text(json.dumps(values))
        (scratch_directory / "next").rename(scratch_directory / name)

    def read_systemctl_calls():
        return (scratch_directory / "calls").read_text().splitlines()

    # A fake systemctl: the real one would start the updater and reboot this machine.
    script = f'cd {scratch_directory}; [ ! -e outcome ] || mv outcome STATE; echo "$*" >>calls'
    (scratch_directory / "systemctl").write_text(f"#!/bin/sh\n{script}\n")
    (scratch_directory / "systemctl").chmod(0o755)
    (scratch_directory / "calls").touch()
    write_json("ORIGIN", image="gurtos-personal", feed="https://feed.test/", keys=[])
    path = f"{scratch_directory}:{os.environ['PATH']}"
    with ScratchBox(
        scratch_directory / "box", (sys.executable, "-c", SERVICE_SCRIPT), PATH=path
    ) as box:
        screen = AppDriver(make_session(box), box, "--settings", "updates").screen
        screen.find_widget("Not checked yet.")
        write_json("outcome", other="0.0.1", canRollBack=True)
        screen.press("Check Now")
        screen.find_widget("Roll Back")
        write_json("outcome", available="9.0")
        screen.press("Roll Back")
        screen.find_widget("Install")
        assert not box.get("/api/update")["restarting"]
        screen.press("Install")
        wait_until(
            lambda: len(read_systemctl_calls()) == 3 and not box.get("/api/update")["progress"]
        )
        assert not box.get("/api/update")["restarting"]
        write_json("PROGRESS", step="downloading", percent=40)
        box.restart()
        screen.find_widget("Downloading… 40%")
        write_json("SWITCH", leaving=__version__, to="9.0")
        (scratch_directory / "PROGRESS").unlink()
        screen.press("Restart…")
        screen.find_widget(re.compile("^Save your work"))
        assert read_systemctl_calls() == [
            f"start gurtos-update@{action}.service" for action in ("check", "rollback", "apply")
        ]
        screen.press("Restart")
        wait_until(lambda: read_systemctl_calls()[3:] == ["reboot --check-inhibitors=no"])
