"""The state that one version writes and the other opens.

A feature that stores something new belongs in `write_state`. Both versions run that function, so
put a call that the released API lacks in `write_current_state`.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.agents import KEY, build_model_call
from tests.support.gates import ASK_COMMAND, wait_for_approval
from tests.support.trees import read_contents, run_shell, snapshot_tree
from tools.scratch.machine import chown_to_owner

ORIGINAL_FILES = r"""
mkdir -p docs/old && echo draft > docs/old/draft.txt && echo notes > notes.txt
echo obsolete > obsolete.txt && printf '\377\0\376' > "$(printf 'caf\351.bin')"
echo 'echo one' > run.sh && chmod 755 run.sh
echo secret > private.txt && chmod 600 private.txt && setfattr -n user.tag -v red private.txt
"""
EDITS = r"""
mv docs/old docs/new && echo more >> notes.txt && rm obsolete.txt && echo added > added.txt
printf '\1' >> "$(printf 'caf\351.bin')" && echo 'echo two' >> run.sh
echo more >> private.txt && ln -s notes.txt link && mkdir empty
"""
COMMIT = "git add -A && git -c user.name=Owner -c user.email=owner@example.com commit -qm Update"
SETTINGS = {"name": "Büro", "defaultBudgetCents": 250, "defaultHosts": ["example.com"]}
WEBHOOK_PATH = "/topic"


@dataclass(frozen=True)
class DirectoryTask:
    id: str
    directory: Path
    original_tree: dict


@dataclass
class Scenario:
    directory_tasks: dict[str, DirectoryTask] = field(default_factory=dict)
    workspace_tasks: dict[str, str] = field(default_factory=dict)
    device_tokens: dict[str, str] = field(default_factory=dict)


def write_state(box, parent_directory, provider_url, webhook_url):
    """Use every feature that stores state. Folder tasks work below `parent_directory`."""
    scenario = Scenario()
    _configure_box(box, provider_url, webhook_url)
    _pair_devices(box, scenario.device_tokens)
    _run_workspace_tasks(box, scenario.workspace_tasks)
    _run_directory_tasks(box, parent_directory, scenario.directory_tasks)
    box.call("PUT", "/api/log/cursors/mirror", {"seq": 3}).expect_ok()
    return scenario


def write_current_state(box, parent_directory):
    """Store what only the current version can. The released version must start on it."""
    directory = parent_directory / "modes"
    script = "umask 077 && echo key > key && chmod +x notes.txt && touch -d 2020-02-02 run.sh"
    box.post(f"/api/tasks/{run_directory_task(box, directory, script).id}/keep")
    _exceed_daily_budget(box)


def run_directory_task(box, directory, script, setup=ORIGINAL_FILES):
    directory.mkdir()
    chown_to_owner(directory)
    run_shell(setup, directory)
    original_tree = snapshot_tree(directory)
    return DirectoryTask(box.run_task(script, folder=directory)["id"], directory, original_tree)


def assert_edits_applied(directory):
    """Assert that `directory` holds `ORIGINAL_FILES` as `EDITS` leaves them."""
    tree = {path: data for path, data in read_contents(directory).items() if path[:4] != ".git"}
    assert {path: data for path, data in tree.items() if not (directory / path).is_dir()} == {
        "added.txt": b"added\n",
        os.fsdecode(b"caf\xe9.bin"): b"\xff\0\xfe\1",
        "docs/new/draft.txt": b"draft\n",
        "link": "-> notes.txt",
        "notes.txt": b"notes\nmore\n",
        "private.txt": b"secret\nmore\n",
        "run.sh": b"echo one\necho two\n",
    }
    assert (directory / "empty").is_dir()
    assert run_shell("stat -c %a run.sh private.txt", directory).split() == ["755", "600"]
    assert os.getxattr(directory / "private.txt", "user.tag") == b"red"


def _exceed_daily_budget(box):
    """Store the setting, a denied daily approval and an approved one."""
    box.update_settings(dailyBudgetCents=0)
    for approved in (False, True):
        task_id = box.submit_task(build_model_call(), workspace="reports")
        approval = wait_for_approval(box, task_id)
        assert approval["daily"]
        box.post(f"/api/approvals/{approval['id']}", {"approved": approved})
        box.wait_for_task(task_id)


def _configure_box(box, provider_url, webhook_url):
    box.update_settings(**SETTINGS)
    for name, value in {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": provider_url}.items():
        box.call("PUT", f"/api/vault/{name}", {"value": value}).expect_ok()
    webhook = {"url": webhook_url + WEBHOOK_PATH, "portal": "https://box.example.com"}
    box.call("PUT", "/api/webhook", webhook).expect_ok()
    box.post("/api/setup/step", {"step": "key"})
    box.post("/api/setup/finish")


def _pair_devices(box, tokens):
    for name in ("phone", "revoked"):
        code = box.post("/api/pair/start", {})["code"]
        tokens[name] = box.post("/api/pair", {"code": code, "name": name})["token"]
    (revoked,) = [device for device in box.get("/api/devices") if device["name"] == "revoked"]
    box.call("DELETE", f"/api/devices/{revoked['id']}").expect_ok()


def _run_workspace_tasks(box, tasks):
    upload = box.call("PUT", "/api/workspaces/home/file", b"uploaded\n", path="upload.txt")
    tasks["upload"] = upload.expect_ok()["id"]
    tasks["first"] = box.complete_task(
        "mkdir a && echo one > a/one.txt && echo old > old.txt", title="Één"
    )
    tasks["second"] = box.complete_task("echo two >> upload.txt && rm old.txt && mv a b")
    tasks["undone"] = box.complete_task("echo undone > undone.txt")
    box.post(f"/api/tasks/{tasks['undone']}/undo")
    tasks["model_call"] = box.complete_task(
        f"box step Asking && {build_model_call()}", workspace="reports"
    )
    purchase = """box call shopping_buy '{"item": "paper", "quantity": 2}'"""
    for name, script, approved in (("purchase", purchase, True), ("denied", ASK_COMMAND, False)):
        tasks[name] = box.submit_task(script, workspace="reports")
        box.post(
            f"/api/approvals/{wait_for_approval(box, tasks[name])['id']}", {"approved": approved}
        )
        box.wait_for_task(tasks[name])


def _run_directory_tasks(box, parent_directory, tasks):
    for name in ("pending", "partly_kept", "kept", "undone"):
        tasks[name] = run_directory_task(box, parent_directory / name, EDITS)
    tasks["failed"] = run_directory_task(box, parent_directory / "failed", f"{EDITS}exit 3")
    for name in ("pending_commit", "kept_commit"):
        setup = f"{ORIGINAL_FILES}git init -q --template= && {COMMIT}"
        tasks[name] = run_directory_task(box, parent_directory / name, EDITS + COMMIT, setup)
    box.post(f"/api/tasks/{tasks['partly_kept'].id}/keep", {"paths": ["notes.txt", "added.txt"]})
    for name in ("kept", "kept_commit", "undone"):
        box.post(f"/api/tasks/{tasks[name].id}/keep")
    box.post(f"/api/tasks/{tasks['undone'].id}/undo")
