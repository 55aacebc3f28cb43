import json

import pytest

from tests.support.trees import get_changes, read_contents, run_shell
from tools.scratch.machine import chown_to_owner, get_owner_account

HOME = get_owner_account().home


def create_task(box, **target):
    return box.call("POST", "/api/tasks", {"worker": "script", "prompt": "true", **target})


@pytest.mark.parametrize(
    "spelling",
    ["{tilde}", "{path}/", "{path}/../receipts", "{parent}/link", " {path}\r\n", "'{path}'"],
)
def test_a_typed_path_is_normalized(box, directory, spelling):
    run_shell("ln -s receipts ../link", directory)
    tilde = str(directory).replace(HOME, "~")
    task = create_task(
        box, folder=spelling.format(path=directory, parent=directory.parent, tilde=tilde)
    ).expect_ok()
    assert task["roots"] == {"receipts": str(directory)}


@pytest.mark.parametrize(
    ("typed", "status", "cause"),
    [
        ("receipts", 400, "not a full path"),
        ("", 400, "not a full path"),
        ("{path}/absent", 400, "No such file"),
        ("{path}/file", 400, "not a folder"),
        ("{path}/a\0b", 400, "NUL"),
        ("{path}/roots", 403, "belongs to root"),
        ("{path}/guests", 403, "cannot read"),
        ("{path}/to-etc", 403, "system folder"),
        ("/usr/share", 403, "system folder"),
        ("~", 403, "your whole home"),
        ("~/../guest", 403, "not inside"),
        ("{state}/workspaces", 403, "box's own state"),
        ("/", 403, "box's own state"),
    ],
)
def test_an_invalid_directory_is_rejected_with_the_cause(box, directory, typed, status, cause):
    run_shell("touch file; ln -s /etc to-etc", directory)
    run_shell("mkdir roots; mkdir -m 700 guests; chown guest guests", directory, user=0)
    response = create_task(box, folder=typed.format(path=directory, state=box.home))
    assert response.status == status
    assert cause in response.json["error"]


def test_agent_folders_replace_the_home_and_are_checked_again_at_keep(
    dedicated_box, directory, scratch_directory
):
    shared = scratch_directory / "shared"
    (shared / "inside").mkdir(parents=True)
    chown_to_owner(shared)
    task = dedicated_box.complete_task("touch new", folder=directory)
    dedicated_box.update_settings(agentFolders=[f"{shared}/"])
    assert create_task(dedicated_box, folder=str(shared)).status == 200
    assert create_task(dedicated_box, folder=str(shared / "inside")).status == 200
    assert create_task(dedicated_box, folder=str(directory)).status == 403
    assert dedicated_box.call("POST", f"/api/tasks/{task}/keep").status == 403
    assert read_contents(directory) == {}


def test_folder_tasks_need_an_owner(make_box, directory):
    with make_box(BOX_OWNER="") as box:
        assert create_task(box, folder=str(directory)).json["code"] == "no_owner"
        assert box.call("PUT", "/api/owner", {"user": "absent"}).status == 400
        assert box.call("PUT", "/api/owner", {"user": "root"}).status == 400


def test_owner_json_overrides_the_environment(dedicated_box):
    dedicated_box.call("PUT", "/api/owner", {"user": "guest"}).expect_ok()
    dedicated_box.restart()
    assert dedicated_box.get("/api/owner") == {"user": "guest"}


def test_directories_with_one_name_get_their_own_workspaces(box, directory):
    run_shell("mkdir -p a/notes b/notes", directory)
    names = [
        create_task(box, folder=f"{directory}/{entry}/notes").expect_ok()["workspace"]
        for entry in "aba"
    ]
    assert names[0] == names[2] != names[1]
    links = json.loads((box.home / "links.json").read_text())
    assert links[names[1]] == {"roots": {"notes": f"{directory}/b/notes"}}
    assert create_task(box, workspace=names[0]).status == 400


def test_several_directories_are_mounted_as_siblings(box, directory):
    run_shell("mkdir -p a/notes b/notes; echo one >a/notes/x", directory)
    roots = {"notes": f"{directory}/a/notes", "notes-2": f"{directory}/b/notes"}
    task = box.complete_task("mv notes/x notes-2/y; echo lost >stray", folders=list(roots.values()))
    diff = box.get(f"/api/tasks/{task}/diff")
    assert diff["roots"] == roots
    assert get_changes(box, task) == {"notes/x": "deleted", "notes-2/y": "added"}
    assert [entry["path"] for entry in diff["skipped"]] == ["stray"]

    run_shell("touch b/notes/y", directory)
    assert box.call("POST", f"/api/tasks/{task}/keep").json["conflicts"] == ["notes-2/y"]
    assert read_contents(directory / "a/notes") == {"x": b"one\n"}
    run_shell("rm b/notes/y", directory)
    box.post(f"/api/tasks/{task}/keep")
    assert (read_contents(directory / "a/notes"), read_contents(directory / "b/notes")) == (
        {},
        {"y": b"one\n"},
    )


@pytest.mark.parametrize("script", ["mv a elsewhere", "mv a/x outside"])
def test_nothing_is_deleted_by_a_move_out_of_every_directory(box, directory, script):
    run_shell("mkdir a b; echo one >a/x", directory)
    task = box.complete_task(script, folders=[f"{directory}/a", f"{directory}/b"])
    diff = box.get(f"/api/tasks/{task}/diff")
    assert diff["changes"] == []
    assert "a/x" in [entry["path"] for entry in diff["skipped"]]


def test_invalid_directory_lists_are_rejected(box, directory):
    run_shell("mkdir $(seq 11)", directory)
    for directories in (
        [directory / "1", directory],
        [directory, directory],
        [],
        list(directory.iterdir()),
    ):
        assert create_task(box, folders=[str(entry) for entry in directories]).status == 400
    assert create_task(box, folder=str(directory), workspace="home").status == 400
    assert (
        create_task(box, folders=[str(entry) for entry in directory.iterdir()][:10]).status == 200
    )
