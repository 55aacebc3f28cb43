"""docs/files.md matches the state directory of a box that has stored data."""

import re

from tests.api.callers import pair_device
from tests.support.gates import ASK_COMMAND, wait_for_approval
from tools.cache import CHECKOUT


def read_documented_modes():
    page = (CHECKOUT / "docs/files.md").read_text()
    rows = re.findall(r"^\| (`.*?) \| (0\d{3}) \|", page, re.MULTILINE)
    return {name: mode for names, mode in rows for name in re.findall("`(.*?)/?`", names)}


def test_every_state_file_is_documented_with_its_mode(dedicated_box, directory):
    box = dedicated_box
    box.update_settings(name="Attic")
    box.call("PUT", "/api/vault/KEY", {"value": "secret"}).expect_ok()
    box.call("PUT", "/api/owner", {"user": "owner"}).expect_ok()
    box.post("/api/apps/shopping/disable")
    box.post("/api/setup/finish")
    pair_device(box)
    kept_id, running_id = (
        box.complete_task("date > today.txt", folder=directory),
        box.submit_task(ASK_COMMAND),
    )
    box.post(f"/api/tasks/{kept_id}/keep")
    wait_for_approval(box, running_id)

    paths_by_name = {path.name: path for path in (*box.home.iterdir(), *box.vault.parent.iterdir())}
    for task_id in (kept_id, running_id):
        paths_by_name |= {
            f"tasks/ID/{path.name}": path for path in (box.home / "tasks" / task_id).iterdir()
        }
    modes = {name: f"{path.stat().st_mode & 0o777:04o}" for name, path in paths_by_name.items()}
    expected_modes = read_documented_modes()
    assert modes == {name: expected_modes.get(name) for name in modes}
