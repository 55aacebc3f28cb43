"""Random tasks, parallel tasks, undos and restarts, against a stack of dictionaries."""

import itertools
import os

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from box.linux.processes import run_program
from tests.support.edits import TREE, diff_contents, scripts
from tests.support.gates import ASK_COMMAND, release_task, wait_for_approval
from tests.support.trees import read_contents, run_shell

DIRECTORY = "folder"
_numbers = itertools.count()


def iterate_parents(path):
    return itertools.accumulate(path.split("/")[:-1], "{}/{}".format)


def list_descendants(path, tree):
    return [other for other in tree if other.startswith(f"{path}/")]


def merge_layers(base, layers):
    """A layer maps each path to its content, or to None where it deletes."""
    view = dict(base)
    for layer in layers:
        for path, content in sorted(layer.items()):
            if any(layer.get(parent, DIRECTORY) != DIRECTORY for parent in iterate_parents(path)):
                continue
            view |= dict.fromkeys(iterate_parents(path), DIRECTORY)
            if content != DIRECTORY:
                for removed in [path, *list_descendants(path, view)]:
                    view.pop(removed, None)
            if content is not None:
                view[path] = content
    return view


class LayerStateMachine(RuleBasedStateMachine):
    def __init__(self, box, scratch):
        super().__init__()
        self.box, self.scratch, self.name = box, scratch, f"model-{next(_numbers)}"
        self.view = box.home / "views" / self.name
        box.post(f"/api/tasks/{box.complete_task('true', workspace=self.name)}/undo")
        run_shell(TREE, box.home / "workspaces" / self.name, user=0)
        self.base = read_contents(self.view)
        self.layers, self.running = {}, {}

    @precondition(lambda self: len(self.running) < 3)
    @rule(script=scripts)
    def start(self, script):
        self.start_paused(script)

    def start_paused(self, script):
        expected_directory = self.scratch / f"direct-{next(_numbers)}"
        run_program("cp", "-r", self.view, expected_directory)
        run_shell(script, expected_directory, check=False, user=0)
        # Pause first, so that the script reads its layers after others were added and undone.
        task = self.box.submit_task(f"{ASK_COMMAND}\n{script}", workspace=self.name)
        wait_for_approval(self.box, task)
        self.running[task] = (
            set(self.layers),
            read_contents(self.view),
            read_contents(expected_directory),
        )
        return task

    @rule(script=scripts)
    def run_alone(self, script):
        self.finish_task(self.start_paused(script))

    @precondition(lambda self: self.running)
    @rule(data=st.data())
    def finish_random_task(self, data):
        self.finish_task(list(self.running)[data.draw(st.integers(0, len(self.running) - 1))])

    def finish_task(self, task):
        assert release_task(self.box, task)["state"] == "done"
        seen, start, end = self.running.pop(task)
        layer = diff_contents(start, end)
        newer = merge_layers({}, [item for other, item in self.layers.items() if other not in seen])
        for path, content in list(layer.items()):
            is_removed_directory = content is None and start[path] == DIRECTORY
            if is_removed_directory and any(
                item not in start for item in list_descendants(path, newer)
            ):
                layer[path] = DIRECTORY
        self.layers[task] = layer

    @precondition(lambda self: self.layers or self.running)
    @rule(data=st.data())
    def undo(self, data):
        tasks = [*self.layers, *self.running]
        task = tasks[data.draw(st.integers(0, len(tasks) - 1))]
        preview, before = self.box.get(f"/api/tasks/{task}/undo"), read_contents(self.view)
        self.box.post(f"/api/tasks/{task}/undo")
        self.layers.pop(task, None)
        self.running.pop(task, None)
        after = read_contents(self.view)
        for path in preview["removed"]:
            assert before[path.rstrip("/")] != after.get(path.rstrip("/"))
        for path in preview["restored"]:
            assert path.rstrip("/") in after
        for shadowed in preview["stays"]:
            assert shadowed["task"] in self.layers
            assert before.get(shadowed["path"]) in (after.get(shadowed["path"]), DIRECTORY, None)

    @rule(choice=st.integers(0, 5), kill=st.booleans())
    def sometimes_restart(self, choice, kill):
        if choice == 3:
            self.box.restart(kill=kill)
            for task in self.running:
                assert self.box.get(f"/api/tasks/{task}")["state"] == "failed"
            self.running.clear()

    @invariant()
    def check_view_matches_model(self):
        assert read_contents(self.view) == merge_layers(self.base, self.layers.values())
        assert read_contents(self.box.home / "workspaces" / self.name) == self.base

    def teardown(self):
        for task in [*self.running, *self.layers]:
            self.box.post(f"/api/tasks/{task}/undo")
            assert "work" not in os.listdir(self.box.home / "tasks" / task)
        assert read_contents(self.view) == self.base


@pytest.mark.slow
def test_the_view_follows_the_model(dedicated_box, scratch_directory):
    options = settings(max_examples=40, stateful_step_count=20)
    run_state_machine_as_test(
        lambda: LayerStateMachine(dedicated_box, scratch_directory), settings=options
    )
