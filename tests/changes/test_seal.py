"""Sealing can be repeated after a kill at any step."""

import itertools
import os

import pytest

from box.changes.seal import seal_layer
from box.errors import TooLarge
from box.linux.mounts import mount_overlay, unmount
from box.linux.processes import run_program
from box.store.layout import TaskPaths
from box.targets.workspace.policy import WorkspaceSealPolicy
from tests.support.edits import TREE
from tests.support.faults import kill_self, run_with_fault
from tests.support.trees import read_contents, run_shell


@pytest.mark.slow
def test_a_kill_at_any_step_gives_the_same_layer(scratch_directory):
    base, raw = scratch_directory / "base", TaskPaths(scratch_directory / "raw")
    for directory in (base, raw.upper, raw.work, raw.root):
        directory.mkdir(parents=True)
    run_shell(TREE, base, user=0)
    mount_overlay(raw.root, [base], (raw.upper, raw.work))
    run_shell("mv a d; echo 6 >>d/c; rm -r c; mkdir c; touch b; ln -s b link", raw.root, user=0)
    expected = read_contents(raw.root)
    unmount(raw.root)
    manifests = set()
    for number in itertools.count(1):
        paths = TaskPaths(scratch_directory / str(number))
        run_program("cp", "-a", raw.directory, paths.directory)

        def run_seal(paths=paths):
            def discard_path(path):
                if path.exists():
                    path.rename(scratch_directory / os.urandom(8).hex())

            return seal_layer(paths, [base], WorkspaceSealPolicy(), discard_path)

        killed = run_with_fault(kill_self, number, run_seal)
        manifests.add(run_seal().model_dump_json())
        mount_overlay(paths.root, [paths.upper, base])
        assert read_contents(paths.root) == expected
        unmount(paths.root)
        if not killed:
            break
    assert (number > 50, len(manifests)) == (True, 1)


def test_too_many_changes_are_rejected_before_any_is_read(scratch_directory, monkeypatch):
    monkeypatch.setattr("box.changes.scan.MAX_CHANGES", 10)
    paths = TaskPaths(scratch_directory)
    run_shell("mkdir upper lower; cd upper; touch $(seq 11)", scratch_directory, user=0)
    with pytest.raises(TooLarge, match="over 10 paths"):
        seal_layer(paths, [scratch_directory / "lower"], WorkspaceSealPolicy(), lambda path: None)
