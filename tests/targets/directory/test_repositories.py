"""Keep and Undo never damage a git repository."""

import pytest

from tests.support.trees import read_contents, run_shell, snapshot_tree
from tests.targets.directory.helpers import start_task

GIT = "git -c user.name=t -c user.email=t@localhost -c protocol.file.allow=always"
COMMIT = f"{GIT} commit -qm m"
INIT = f"git init -qb main; echo 1 >a; git add a; {COMMIT}"
TASK_COMMIT = f"echo 2 >b; git add b; {COMMIT}"
PRUNE = "git reflog expire --expire=now --all; git gc -q --prune=now"
CHECK = "git fsck --strict --no-dangling 2>&1; git log --all --patch >/dev/null; git show -s HEAD"
UNMERGED = f"git checkout -qb side; {TASK_COMMIT}; git checkout -q main"


def assert_intact(directory):
    assert run_shell(CHECK, directory).startswith("commit ")


@pytest.mark.parametrize("action", ["unkeep", "undo"])
@pytest.mark.parametrize(
    ("setup", "script", "later", "repository"),
    [
        (INIT, "echo 2 >b; git add b", COMMIT, "."),
        (INIT, "echo 2 >b; git add b", f"{GIT} commit-tree -m m $(git write-tree)", "."),
        (INIT, TASK_COMMIT, "git branch later", "."),
        (INIT, f"{TASK_COMMIT}; git gc -q", "git tag later", "."),
        (INIT, "git config core.splitIndex true; echo 2 >b; git add b", "git tag later", "."),
        (INIT, TASK_COMMIT, "git worktree add -q ../linked", "../linked"),
        (
            f"git init -q lib; (cd lib; {INIT}); {INIT}; {GIT} submodule -q add ./lib sub",
            "cd sub; echo 2 >b; git add b",
            f"cd sub; {COMMIT}",
            "sub",
        ),
        (
            f"git init -q work; (cd work; {INIT}); git clone -q --bare work store",
            f"cd work; {TASK_COMMIT}; git push -q ../store HEAD",
            "git -C store tag later",
            "store",
        ),
    ],
)
def test_undo_leaves_the_objects_that_later_history_needs(
    box, directory, action, setup, script, later, repository
):
    url = start_task(box, directory, setup, script)
    box.post(f"{url}/keep")
    run_shell(later, directory)
    box.post(f"{url}/{action}")
    assert_intact(directory / repository)


def test_undo_leaves_lfs_objects_and_keep_can_follow_again(box, directory):
    lfs_object = ".git/lfs/objects/ab/cd/abcd"
    script = f"mkdir -p $(dirname {lfs_object}); echo data >{lfs_object}; echo 2 >b; git add b"
    url = start_task(box, directory, INIT, script)
    box.post(f"{url}/keep")
    run_shell(COMMIT, directory)
    reverted = box.post(f"{url}/unkeep")["reverted"]
    assert [change["path"] for change in reverted] == [".git/index", "b"]
    assert read_contents(directory)[lfs_object] == b"data\n"
    box.post(f"{url}/keep")
    assert run_shell("git status --short", directory) == ""


@pytest.mark.parametrize("script", [TASK_COMMIT, f"{TASK_COMMIT}; {PRUNE}", "rm -rf .git"])
def test_undo_is_exact_while_the_repository_is_unused(box, directory, script):
    url = start_task(box, directory, INIT, script)
    before = snapshot_tree(directory)
    box.post(f"{url}/keep")
    box.post(f"{url}/undo")
    assert snapshot_tree(directory) == before


@pytest.mark.parametrize(
    ("setup", "script", "later", "conflicts"),
    [
        ("echo 1 >a", "git init -q", f"git add a; {COMMIT}", [".git/"]),
        (INIT, "git branch new", "git checkout -q new", [".git/refs/heads/new"]),
        (INIT, "git branch new; git pack-refs --all", "git checkout -q new", [".git/packed-refs"]),
        (f"{INIT}; {UNMERGED}", "rm .git/refs/heads/side", PRUNE, [".git/"]),
        (
            f"git init -q other; (cd other; {INIT}; {TASK_COMMIT}; echo 3 >>b; {COMMIT} b); {INIT}",
            "git fetch -q --depth 1 file://$PWD/other",
            "git branch later FETCH_HEAD",
            [".git/shallow"],
        ),
    ],
)
def test_undo_is_rejected_if_it_would_break_later_history(
    box, directory, setup, script, later, conflicts
):
    url = start_task(box, directory, setup, script)
    box.post(f"{url}/keep")
    run_shell(later, directory)
    before = snapshot_tree(directory)
    assert box.call("POST", f"{url}/undo").json["conflicts"] == conflicts
    assert snapshot_tree(directory) == before


def test_keep_does_not_prune_what_the_owner_has_referenced_since(box, directory):
    script = "git branch -qD side; git reflog expire --expire=now --all; git prune"
    url = start_task(box, directory, f"{INIT}; {UNMERGED}", script)
    run_shell("git tag later side", directory)
    box.post(f"{url}/keep")
    assert_intact(directory)
    assert run_shell("git show later:b", directory) == "2\n"


def test_an_object_that_both_sides_added_is_not_a_conflict_and_stays(box, directory):
    url = start_task(box, directory, INIT, "echo 2 >b; git add b")
    run_shell("git tag blob $(echo 2 | git hash-object -w --stdin)", directory)
    box.post(f"{url}/keep")
    box.post(f"{url}/undo")
    assert run_shell("git cat-file blob blob", directory) == "2\n"


@pytest.mark.parametrize("path", [".git/refs/heads/main", ".git/index", ".git/objects"])
def test_a_partial_keep_includes_all_repository_state(box, directory, path):
    url = start_task(box, directory, INIT, f"{TASK_COMMIT}; echo exit >.git/hooks/pre-commit")
    listed = {change["path"] for change in box.get(f"{url}/diff")["changes"]}
    kept = {change["path"] for change in box.post(f"{url}/keep", {"paths": [path]})["kept"]}
    assert listed - kept == {"b", ".git/hooks/pre-commit"}
    assert_intact(directory)


def test_a_submodules_pointer_is_kept_with_its_git_directory(box, directory):
    setup = f"git init -q lib; (cd lib; {INIT}); {INIT}"
    url = start_task(box, directory, setup, f"{GIT} submodule -q add ./lib sub")
    box.post(f"{url}/keep", {"paths": ["sub"]})
    assert_intact(directory / "sub")


def test_a_ref_is_skipped_with_an_object_that_cannot_be_written(box, directory):
    setup = f"{INIT}; chmod 555 .git/objects"
    url = start_task(box, directory, setup, f"chmod 755 .git/objects; {TASK_COMMIT}")
    assert box.post(f"{url}/keep")["kept"] == [{"path": "b", "change": "added"}]
    assert_intact(directory)
