"""Keep has the same result as running the script directly, and Undo restores the directory."""

import os
import stat

import pytest

from tests.support.gates import ASK_COMMAND, release_task, wait_for_approval
from tests.support.trees import get_changes, read_contents, run_shell, snapshot_tree
from tests.targets.directory.helpers import keep_task
from tools.scratch.box import wait_until
from tools.scratch.machine import GUEST_ID, OWNER_ID, TEAM_GID

TREE = "mkdir -p d/sub; echo 1 >a; echo 2 >c; echo 3 >d/x; echo 4 >d/sub/y; ln -s c link"
RENAME = "python3 -c 'import os, sys; os.rename(*sys.argv[1:])'"
NAMES = (
    r"""for name in 报告.txt "$(printf 'caf\351')" "$(printf 'a\nb')" -rf 'q"\ x' """
    r""""$(printf '%0255d' 1)" "$(printf '\303\251')" "$(printf 'e\314\201')"; do """
)
CONTENT = r"printf '\377\0\376' >1; printf 'a\r\nb\r\n' >2; printf end >3; printf 'caf\351\n' >4"

CASES = {
    "directory recreated": (TREE, "rm -r d; mkdir d; touch d/new"),
    "directory renamed": (TREE, f"{RENAME} d e"),
    "directory renamed and edited": (TREE, "mv d e; echo 5 >>e/x; rm e/sub/y; mv e/sub s; mv a s"),
    "directories swapped": (f"{TREE}; mkdir e; echo 5 >e/x", "mv d t; mv e d; mv t e"),
    "directory renamed there and back": (TREE, "mv d e; mv e d; echo 5 >new"),
    "directory moved into a new one": (TREE, "mkdir -p n/m; mv d n/m; mkdir d; echo 5 >d/x"),
    "file moved and a link left": (TREE, "mv a b; ln -s c a"),
    "files swapped": (TREE, "mv a t; mv c a; mv t c"),
    "file becomes a directory": (TREE, "mv a t; mkdir a; mv t a/inside"),
    "directory becomes a file": (TREE, "rm -r d; echo 5 >d"),
    "directory becomes a link": (TREE, "rm -r d; ln -s /etc d"),
    "link becomes a directory": (TREE, "rm link; mkdir link; echo 5 >link/x"),
    "link repointed": (TREE, "ln -sfn /etc/passwd link; ln -s absent dangling"),
    "empty directories": ("mkdir -p gone/too", "rm -r gone; mkdir -p new/too"),
    "hard links made": (TREE, "echo 5 >n; ln n m"),
    "names added": (":", f'{NAMES} echo "$name" >"./$name"; done'),
    "names edited": (f'{NAMES} echo 1 >"./$name"; done', f'{NAMES} echo 2 >>"./$name"; done'),
    "names deleted": (f'{NAMES} echo 1 >"./$name"; done', f'{NAMES} rm "./$name"; done'),
    "content added": (":", CONTENT),
    "content edited": (CONTENT, "for f in 1 2 3 4; do cat $f $f >t; cat t >$f; done; rm t"),
    "sparse file": ("truncate -s 50M big", "echo end >>big"),
    "read-only things moved": (f"{TREE}; chmod 444 d/x; chmod 555 d/sub", "mv d e"),
}


@pytest.mark.parametrize(("setup", "script"), CASES.values(), ids=CASES)
def test_keep_and_undo_are_exact(volume, setup, script):
    directory, expected_directory = (
        volume.create_directory(setup),
        volume.create_directory(f"{setup}\n{script}"),
    )
    before = snapshot_tree(directory)
    url = f"/api/tasks/{volume.box.complete_task(f'set -e; {script}', folder=directory)}"
    diff = volume.box.get(f"{url}/diff")
    assert (diff["skipped"], snapshot_tree(directory)) == ([], before)
    for _ in range(2):
        assert volume.box.post(f"{url}/keep") == {"kept": diff["changes"]}
        assert read_contents(directory) == read_contents(expected_directory)
        assert volume.box.post(f"{url}/unkeep") == {"reverted": diff["changes"]}
        assert snapshot_tree(directory) == before


def test_a_recreated_directory_lists_its_old_files_as_deleted(volume):
    _, task, _ = keep_task(volume, *CASES["directory recreated"])
    assert get_changes(volume.box, task) == {
        "d/new": "added",
        "d/sub/y": "deleted",
        "d/x": "deleted",
    }


def test_every_file_of_a_renamed_directory_is_a_move(volume):
    _, task, _ = keep_task(volume, *CASES["directory renamed"])
    assert volume.box.get(f"/api/tasks/{task}/diff")["moves"] == [
        {"from": "d/sub/y", "to": "e/sub/y"},
        {"from": "d/x", "to": "e/x"},
    ]


PRIVATE = (
    "echo 1 >run.sh; chmod 755 run.sh; echo 2 >secret; chmod 600 secret; chgrp team secret;"
    "setfattr -n user.tag -v blue secret; setfacl -m u:guest:r secret; touch -d 2020-01-01 secret"
)


@pytest.mark.parametrize("edit", ["echo 3 >>$f", "sed -i s/^/3/ $f", "rm $f; echo 3 >$f"])
def test_a_replaced_file_keeps_its_owner_mode_xattrs_and_acl(volume, edit):
    script = f"for f in run.sh secret; do {edit}; setfattr -n user.evil -v 1 $f; done"
    directory, task, before = keep_task(volume, PRIVATE, script)
    for name in ("run.sh", "secret"):
        content, owner_and_mode, _, xattrs = snapshot_tree(directory)[name]
        assert b"3" in content
        assert (owner_and_mode, xattrs) == (before[name][1], before[name][3])
    volume.box.post(f"/api/tasks/{task}/undo")
    assert snapshot_tree(directory) == before


@pytest.mark.parametrize("move", ["mv secret moved", "cp secret moved; rm secret"])
def test_a_moved_file_keeps_its_metadata(volume, move):
    directory, task, before = keep_task(volume, PRIVATE, move)
    assert snapshot_tree(directory)["moved"] == before["secret"]
    volume.box.post(f"/api/tasks/{task}/undo")
    assert snapshot_tree(directory) == before


@pytest.mark.parametrize(
    ("script", "name"),
    [
        ("mv run.sh other; mv secret run.sh", "run.sh"),
        ("mv secret t; mv run.sh secret; mv t run.sh", "run.sh"),
        ("mv secret run.sh", "run.sh"),
        ("mv secret moved; echo 3 >>moved", "moved"),
    ],
)
def test_a_private_file_stays_private_wherever_it_moves(volume, script, name):
    directory = volume.create_directory(PRIVATE)
    before = snapshot_tree(directory)
    url = f"/api/tasks/{volume.box.complete_task(script, folder=directory)}"
    volume.box.post(f"{url}/keep", {"paths": ["secret"]})
    content, owner_and_mode, _, xattrs = snapshot_tree(directory)[name]
    assert (content[:2], owner_and_mode, xattrs) == (b"2\n", *before["secret"][1::2])
    volume.box.post(f"{url}/undo")
    assert snapshot_tree(directory) == before


def test_a_set_id_file_that_must_be_copied_to_move_loses_the_bit(volume):
    removable, home = volume.create_directory(padded=False), volume.create_directory()
    setup = "mount -t tmpfs -o uid=61001 stick .; cd $PWD; echo 1 >tool; chmod 4755 tool"
    run_shell(setup, removable, user=0)
    script = f"mv {removable.name}/tool {home.name}"
    task = volume.box.complete_task(script, folders=[str(removable), str(home)])
    volume.box.post(f"/api/tasks/{task}/keep")
    assert stat.S_IMODE((home / "tool").stat().st_mode) == 0o755


def test_new_entries_in_a_moved_directory_take_its_default_acl(volume):
    setup, script = "mkdir s; setfacl -d -m u:guest:rx s", "mv s t; >t/file; mkdir -p t/a/b"
    directory, _, _ = keep_task(volume, setup, script)
    assert run_shell("getfacl -a t/file t/a/b", directory).count("user:guest:r-x") == 2


def test_identical_moved_files_keep_their_own_modes(volume):
    setup = "echo same >a; echo same >b; chmod 600 b; touch -r a b"
    directory, _, before = keep_task(volume, setup, "mv a z; mv b y")
    assert (snapshot_tree(directory)["z"], snapshot_tree(directory)["y"]) == (
        before["a"],
        before["b"],
    )


def test_a_private_directory_stays_private_when_it_moves(volume):
    directory, _, before = keep_task(
        volume, f"mkdir -m 700 d; cd d; {PRIVATE}", "mv d e; echo 3 >>e/secret"
    )
    assert snapshot_tree(directory)["e"] == before["d"]
    assert snapshot_tree(directory)["e/secret"][1] == before["d/secret"][1]


def test_a_new_file_takes_its_directorys_owner_unless_it_is_private(volume):
    directory = volume.create_directory("mkdir shared")
    run_shell("chown guest:team shared; chmod 775 shared", directory, user=0)
    script = (
        "touch a shared/b run; chmod 6777 run; mkdir -m 777 open; umask 77; mkdir new; >shared/key"
    )
    volume.box.post(f"/api/tasks/{volume.box.complete_task(script, folder=directory)}/keep")
    attributes = {name: entry[1] for name, entry in snapshot_tree(directory).items()}
    assert attributes["a"] == (OWNER_ID, OWNER_ID, "0o100644")
    assert attributes["run"] == (OWNER_ID, OWNER_ID, "0o100755")
    assert (attributes["new"], attributes["open"][2]) == (
        (OWNER_ID, OWNER_ID, "0o40700"),
        "0o40755",
    )
    assert attributes["shared/b"] == (GUEST_ID, TEAM_GID, "0o100644")
    assert attributes["shared/key"] == (OWNER_ID, OWNER_ID, "0o100600")


def test_a_default_acl_reaches_new_files_only(volume):
    directory, _, before = keep_task(
        volume, "echo 1 >old; setfacl -d -m u:guest:r .", "echo 2 >old; >new"
    )
    assert "user:guest:r--" in run_shell("getfacl new", directory)
    assert snapshot_tree(directory)["old"][3] == before["old"][3] == {}


def test_new_content_never_gets_set_id_bits_or_capabilities(volume):
    directory = volume.create_directory("echo 1 >tool; chmod 6755 tool")
    os.setxattr(
        directory / "tool", "security.capability", bytes.fromhex("0100000200200000" + "00" * 12)
    )
    before = snapshot_tree(directory)
    task = volume.box.complete_task("echo 2 >tool", folder=directory)
    volume.box.post(f"/api/tasks/{task}/keep")
    assert stat.S_IMODE((directory / "tool").stat().st_mode) == 0o755
    assert os.listxattr(directory / "tool") == []
    volume.box.post(f"/api/tasks/{task}/undo")
    assert snapshot_tree(directory) == before


def test_unchanged_files_and_other_hard_links_are_not_modified(volume):
    directory = volume.create_directory("echo 1 >edited; echo 2 >other; ln edited twin")
    inodes = {name: (directory / name).stat().st_ino for name in ("other", "twin")}
    other = (directory / "other").stat().st_ctime_ns
    task = volume.box.complete_task(
        "echo 3 >>edited; touch other; cp other t; mv t other", folder=directory
    )
    assert get_changes(volume.box, task) == {"edited": "modified"}
    for action in ("keep", "undo"):
        volume.box.post(f"/api/tasks/{task}/{action}")
        assert {name: (directory / name).stat().st_ino for name in inodes} == inodes
        assert ((directory / "other").stat().st_ctime_ns, read_contents(directory)["twin"]) == (
            other,
            b"1\n",
        )


def test_files_that_the_owner_adds_stay(volume):
    directory = volume.create_directory("mkdir old; echo 1 >old/x")
    task = volume.box.complete_task("rm -r old; mkdir new; echo 2 >new/y", folder=directory)
    run_shell("echo mine >old/mine", directory)
    volume.box.post(f"/api/tasks/{task}/keep")
    assert read_contents(directory / "old") == {"mine": b"mine\n"}
    run_shell("echo mine >new/mine", directory)
    volume.box.post(f"/api/tasks/{task}/undo")
    assert read_contents(directory / "old") == {"mine": b"mine\n", "x": b"1\n"}
    assert read_contents(directory / "new") == {"mine": b"mine\n"}


def test_git_repositories_stay_consistent(volume):
    commit = "git add -A 2>/dev/null; git -c user.name=t -c user.email=t@localhost commit -qm m"
    setup = f"git init -q; git init -q inner; cd inner; echo 1 >f; {commit}; cd ..; {commit}"
    script = f"cd inner; echo 2 >>f; {commit}; git gc -q; cd ..; echo 3 >g; {commit}"
    directory, task, before = keep_task(volume, setup, script)
    check = "for r in . inner; do git -C $r fsck --strict; git -C $r rev-list --count HEAD; done"
    assert run_shell(f"{check}; git --no-optional-locks status --short", directory).split() == [
        "2",
        "2",
    ]
    volume.box.post(f"/api/tasks/{task}/undo")
    assert run_shell(check, directory).split() == ["1", "1"]
    assert read_contents(directory) == {name: entry[0] for name, entry in before.items()}


def test_edits_during_the_task_do_not_reach_it(volume):
    directory = volume.create_directory("echo old >a")
    task = volume.box.submit_task(f"{ASK_COMMAND}; cat a b >seen; true", folder=directory)
    wait_for_approval(volume.box, task)
    run_shell("echo new >a; echo new >b", directory)
    release_task(volume.box, task)
    volume.box.post(f"/api/tasks/{task}/keep")
    assert (read_contents(directory)["seen"], read_contents(directory)["a"]) == (b"old\n", b"new\n")


def test_a_finished_task_stores_only_its_changed_files(volume):
    _, task, _ = keep_task(volume, TREE, "echo 5 >>d/x; touch a")
    wait_until(lambda: not any((volume.box.home / "trash").iterdir()))
    files = {
        name
        for name, content in read_contents(volume.box.home / "tasks" / task).items()
        if content != "folder"
    }
    assert files == {"base/d/x", "upper/d/x", "manifest.json", "worker.log"}


def test_only_a_done_folder_task_can_be_kept_and_only_once(box, directory):
    def get_status_and_code(task, action):
        response = box.call("POST", f"/api/tasks/{task}/{action}")
        return response.status, response.json.get("code")

    failed = box.run_task("touch half; exit 3", folder=directory)
    assert (failed["state"], failed["review"]) == ("failed", None)
    assert get_changes(box, failed["id"]) == {"half": "added"}
    assert get_status_and_code(failed["id"], "keep") == (409, "not_done")
    assert get_status_and_code(failed["id"], "undo") == (200, None)
    assert get_status_and_code(box.complete_task("true"), "keep") == (409, "not_a_folder_task")
    assert get_status_and_code("tabsent000", "keep") == (404, "no_such_task")
    task = box.complete_task("touch new", folder=directory)
    assert get_status_and_code(task, "unkeep") == (409, "not_kept")
    assert [get_status_and_code(task, "keep"), get_status_and_code(task, "keep")] == [
        (200, None),
        (409, "already_kept"),
    ]
    assert box.post(f"/api/tasks/{box.complete_task('true', folder=directory)}/keep") == {
        "kept": []
    }
