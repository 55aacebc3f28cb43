"""A task, its diff and its downloads see only what the owner can."""

import pytest

from tests.support.trees import get_changes, read_contents, run_shell, snapshot_tree

SECRETS = (
    "mkdir -m 700 d/locked; echo SECRET >d/locked/file; echo SECRET >d/private; chmod 600 d/private"
)


def get_skipped_paths(box, task):
    return {entry["path"] for entry in box.get(f"/api/tasks/{task}/diff")["skipped"]}


@pytest.mark.parametrize(
    "script",
    [
        "mv d e",
        "mv d e; echo more >>e/mine; mv top e/top",
        "mv d e; mkdir d",
        "mv d/locked d/open",
        "mv d/private public",
        "mv d/private top",
        "rm -f d/private",
        "echo mine >t; mv -f t d/private",
    ],
)
def test_a_change_to_an_unreadable_path_is_skipped(volume, script):
    directory, box = volume.create_directory("mkdir d; echo 1 >d/mine; echo 2 >top"), volume.box
    run_shell(SECRETS, directory, user=0)
    before = snapshot_tree(directory)
    task = box.complete_task(f"set -e; {script}; grep -rs SECRET . || true", folder=directory)
    assert get_changes(box, task) == {}
    assert get_skipped_paths(box, task)
    assert b"SECRET" not in box.call("GET", f"/api/tasks/{task}/diff").body
    assert "SECRET" not in str(read_contents(box.home / "tasks" / task))
    for path in ("d/private", "d/locked/file", "e/private", "e/locked/file", "public", "top"):
        for side in ("before", "after"):
            assert box.call("GET", f"/api/tasks/{task}/file", path=path, side=side).status == 404
    box.post(f"/api/tasks/{task}/keep")
    assert snapshot_tree(directory) == before


def test_other_changes_beside_an_unreadable_directory_are_kept(volume):
    directory = volume.create_directory("mkdir d; echo 1 >d/mine")
    run_shell(SECRETS, directory, user=0)
    task = volume.box.complete_task("mv d/mine d/moved", folder=directory)
    assert get_changes(volume.box, task) == {"d/mine": "deleted", "d/moved": "added"}


def test_the_owners_groups_and_acls_grant_access(volume):
    directory = volume.create_directory()
    setup = (
        "echo 1 >team; chown guest:team team; chmod 660 team; echo 2 >acl; chmod 600 acl;"
        "setfacl -m u:owner:rw acl; echo 3 >other; chown guest:guest other; chmod 660 other"
    )
    run_shell(setup, directory, user=0)
    before = snapshot_tree(directory)
    task = volume.box.complete_task(
        "set -e; echo 4 >>team; echo 5 >>acl; ! cat other", folder=directory
    )
    volume.box.post(f"/api/tasks/{task}/keep")
    assert (read_contents(directory)["team"], read_contents(directory)["acl"]) == (
        b"1\n4\n",
        b"2\n5\n",
    )
    assert snapshot_tree(directory)["team"][1] == before["team"][1]


def test_a_tasks_content_is_never_owned_by_root(volume):
    directory = volume.create_directory()
    run_shell("mkdir -m 777 d; echo root >a; echo root >d/b", directory, user=0)
    task = volume.box.complete_task(
        "sed -i s/root/task/ a; mv d e; sed -i s/root/task/ e/b; >e/c", folder=directory
    )
    assert get_skipped_paths(volume.box, task) == {"a"}
    volume.box.post(f"/api/tasks/{task}/keep", {"confirm": True})
    assert read_contents(directory)["a"] == b"root\n"
    assert {(directory / name).owner() for name in ("e/b", "e/c")} == {"owner"}


def test_unsupported_changes_are_listed_as_skipped(volume):
    directory = volume.create_directory("echo 1 >mode; mkdir d; mkfifo d/pipe; echo 2 >d/file")
    deep = "mkdir -p $(printf 'n/%.0s' $(seq 130))"
    task = volume.box.complete_task(
        f"chmod 666 mode; mkfifo fifo; rm -r d; {deep}", folder=directory
    )
    assert get_skipped_paths(volume.box, task) == {"mode", "fifo", "d/", "d/pipe", "n/" * 128 + "n"}
    assert get_changes(volume.box, task) == {"d/file": "deleted", "n/" * 128: "added"}
    volume.box.post(f"/api/tasks/{task}/keep")
    assert read_contents(directory / "d") == {"pipe": "special"}


@pytest.mark.parametrize(
    ("as_root", "script"),
    [
        ("echo root >conf", "mv -f report conf"),
        ("mkfifo pipe", "mv -f report pipe"),
        ("mkdir -m 733 drop", "mv report d drop/ && echo more >>drop/report"),
        ("mkdir -m 700 private; chown owner private", "mv d older && mv private d"),
    ],
)
def test_a_skipped_move_does_not_delete_its_source(volume, as_root, script):
    directory = volume.create_directory("echo 1 >report; mkdir d; echo 2 >d/x")
    run_shell(as_root, directory, user=0)
    task = volume.box.complete_task(script, folder=directory)
    assert (get_changes(volume.box, task), bool(get_skipped_paths(volume.box, task))) == ({}, True)


def test_a_file_moved_out_of_every_directory_and_then_edited_is_not_deleted(volume):
    first, second = volume.create_directory("echo 1 >a; echo 2 >junk"), volume.create_directory()
    script = f"mkdir out; mv {first.name}/a out; echo 3 >>out/a; rm {first.name}/junk"
    task = volume.box.complete_task(script, folders=[str(first), str(second)])
    assert get_changes(volume.box, task) == {f"{first.name}/junk": "deleted"}


@pytest.mark.parametrize("mode", ["2775", "3775"])
def test_entries_added_to_a_shared_directory_can_be_undone(volume, mode):
    directory = volume.create_directory()
    run_shell(f"chown guest:team .; chmod {mode} .", directory, user=0)
    before = snapshot_tree(directory)
    url = f"/api/tasks/{volume.box.complete_task('mkdir d; touch a d/b d/c', folder=directory)}"
    volume.box.post(f"{url}/keep", {"paths": ["d/b"]})
    volume.box.post(f"{url}/keep")
    volume.box.post(f"{url}/undo")
    assert snapshot_tree(directory) == before


def test_every_listed_change_can_be_kept(volume):
    directory = volume.create_directory("mkdir p ro; echo 1 >ro/a; chmod 555 ro")
    run_shell("mkdir p/cache; echo 2 >p/cache/x", directory, user=0)
    before = snapshot_tree(directory)
    script = "set -e; mv p q; echo 3 >>ro/a; chmod u+w ro; touch ro/new; chmod u-w ro"
    task = volume.box.complete_task(script, folder=directory)
    assert get_skipped_paths(volume.box, task) == {"ro/new"}
    volume.box.post(f"/api/tasks/{task}/keep")
    assert (snapshot_tree(directory)["q/cache/x"], read_contents(directory)["ro/a"]) == (
        before["p/cache/x"],
        b"1\n3\n",
    )
    volume.box.post(f"/api/tasks/{task}/undo")
    assert snapshot_tree(directory) == before


def test_a_wider_mode_on_a_moved_or_edited_file_is_listed_as_skipped(volume):
    script = "mv run run.sh; chmod 666 run.sh; echo 3 >>env; chmod 664 env"
    task = volume.box.complete_task(
        script, folder=volume.create_directory("echo 1 >run; echo 2 >env")
    )
    assert get_skipped_paths(volume.box, task) == {"run.sh", "env"}
