"""Modes, modification times and hard links, through Keep and Undo."""

import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from box.changes.attributes import apply_mode_change
from box.changes.manifest import Entry
from tests.support.trees import get_changes, run_shell, snapshot_tree
from tests.targets.directory.helpers import keep_task

SETUP = "mkdir d; for f in plain tool d/x; do echo $f >$f; done; chmod 775 tool; touch -d @9 plain"


def get_mode(path):
    return stat.S_IMODE(path.lstat().st_mode)


def undo_task(storage, task):
    storage.box.post(f"/api/tasks/{task}/undo")


@pytest.mark.parametrize(
    ("script", "path", "expected"),
    [
        ("umask 077; echo KEY >key", "key", 0o600),
        ("echo 1 >new; chmod u+x new", "new", 0o744),
        ("chmod +x plain", "plain", 0o755),
        ("chmod -x tool", "tool", 0o664),
        ("echo 2 >>plain; chmod 600 plain", "plain", 0o600),
        ("chmod 4777 plain", "plain", 0o755),
        ("mv plain moved; chmod 700 moved", "moved", 0o700),
        ("rm plain; umask 077; echo KEY >plain", "plain", 0o600),
        ("rm tool; echo 2 >tool", "tool", 0o775),
        ("rm tool; echo 2 >tool; chmod +x tool", "tool", 0o775),
        ("chmod 700 d; echo KEY >d/key", "d", 0o700),
        ("chmod 770 d", "d", 0o750),
        ("mv d e; chmod 700 e", "e", 0o700),
        ("mv d e; mkdir d; chmod 700 e", "e", 0o700),
    ],
)
def test_execute_bits_and_narrower_modes_are_kept_and_undone(btrfs, script, path, expected):
    directory, task, before = keep_task(btrfs, SETUP, script)
    assert get_mode(directory / path) == expected
    assert get_changes(btrfs.box, task)
    undo_task(btrfs, task)
    assert snapshot_tree(directory) == before


def test_the_owners_own_restrictions_survive_keep_and_undo(box, directory):
    run_shell(SETUP, directory)
    url = f"/api/tasks/{box.complete_task('chmod u+x plain; echo 2 >>tool', folder=directory)}"
    run_shell("chmod 600 plain", directory)
    box.post(f"{url}/keep")
    assert get_mode(directory / "plain") == 0o700
    run_shell("chmod 700 tool", directory)
    box.post(f"{url}/undo")
    assert (get_mode(directory / "plain"), get_mode(directory / "tool")) == (0o600, 0o700)


def test_a_file_is_not_kept_without_its_directorys_narrower_mode(box, directory):
    run_shell(SETUP, directory)
    task = box.complete_task("chmod 700 d; echo KEY >d/key", folder=directory)
    box.post(f"/api/tasks/{task}/keep", {"paths": ["d/key"]})
    assert get_mode(directory / "d") == 0o700


MODES = st.integers(0, 0o7777)


@given(MODES, MODES, MODES, st.sampled_from(["file", "folder"]))
def test_a_mode_change_adds_nothing_but_a_files_execute_bits(real, old, new, kind):
    added = apply_mode_change(real, Entry(kind, mode=old), Entry(kind, mode=new)) & ~real
    assert added & ~(0o111 if kind == "file" else 0) == 0


@pytest.mark.parametrize(
    ("script", "path", "seconds"),
    [
        ("echo 1 >new; touch -d @1000 new", "new", 1000),
        ("echo 1 >>tool; touch -d @4000000000 tool", "tool", 4_000_000_000),
        ("touch -d @1000 plain", "plain", 1000),
        ("mv plain moved; touch -d @1000 moved", "moved", 1000),
        ("mv plain moved; echo 1 >>moved; touch -d @9 moved", "moved", 9),
        ("cp -p plain copy", "copy", 9),
        ("chmod 600 plain", "plain", 9),
        ("mkdir e; tar c --mtime=@1000 d | tar x -C e", "e/d/x", 1000),
        ("mkdir e; tar c --mtime=@1000 d | tar x -C e", "e/d", 1000),
    ],
)
def test_an_explicit_modification_time_is_kept(btrfs, script, path, seconds):
    directory, task, before = keep_task(btrfs, SETUP, script)
    assert (directory / path).stat().st_mtime == seconds
    undo_task(btrfs, task)
    assert snapshot_tree(directory) == before


def test_an_edited_file_is_not_older_than_the_owners_last_build(box, directory):
    task = box.complete_task("echo 1 >source", folder=directory)
    run_shell("touch built", directory)
    box.post(f"/api/tasks/{task}/keep")
    assert (directory / "source").stat().st_mtime_ns >= (directory / "built").stat().st_mtime_ns


@pytest.mark.parametrize(
    "script",
    ["echo 2 >>a", "rm a", "chmod 600 a", "echo 2 >>a; echo 3 >>d/b", "rm -r a d", "mv a c"],
)
def test_undo_joins_a_hard_link_that_keep_split(volume, script):
    directory, task, before = keep_task(volume, "mkdir d; echo 1 >a; ln a d/b", script)
    undo_task(volume, task)
    assert snapshot_tree(directory) == before
    assert (directory / "a").samefile(directory / "d/b")


def test_undo_does_not_join_a_name_that_the_owner_has_edited(volume):
    directory, task, before = keep_task(volume, "echo 1 >a; ln a b", "echo 2 >>a")
    run_shell("echo owner >b", directory)
    undo_task(volume, task)
    assert (snapshot_tree(directory)["a"], (directory / "b").read_text()) == (
        before["a"],
        "owner\n",
    )
