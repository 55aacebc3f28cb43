"""Random tasks, owner edits, reviews and restarts, checked against a dictionary model."""

from dataclasses import dataclass, field

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from box.linux.processes import run_program
from tests.support.edits import TREE, diff_contents, scripts
from tests.support.trees import read_contents, run_shell, snapshot_tree

DIRECTORY = "folder"


@dataclass
class Task:
    url: str
    start: dict
    end: dict
    """The contents after running the script directly."""
    kept: set = field(default_factory=set)
    applied: dict = field(default_factory=dict)
    """The changes that Keep applied: path -> (before, after)."""
    original_metadata: dict = field(default_factory=dict)


def is_file(content):
    return content not in (None, DIRECTORY)


def apply_changes(state, requested):
    """Apply `requested`, which maps paths to (expected, new). Return None on a conflict."""
    state = dict(state)
    for path, (old, _) in sorted(requested.items(), reverse=True):
        if is_file(old) and state.pop(path, None) != old:
            return None
        if old == DIRECTORY and is_file(state.get(path)):
            return None
        if old == DIRECTORY and not any(other.startswith(f"{path}/") for other in state):
            state.pop(path, None)
    for path, (_, new) in sorted(requested.items()):
        parent = path.rpartition("/")[0]
        if new is None or new == state.get(path) == DIRECTORY:
            continue
        if path in state or (parent and state.get(parent) != DIRECTORY):
            return None
        state[path] = new
    return state


class ReviewStateMachine(RuleBasedStateMachine):
    def __init__(self, storage):
        super().__init__()
        self.storage, self.box = storage, storage.box
        self.directory = storage.create_directory(TREE)
        self.model = read_contents(self.directory)
        self.tasks = []

    @initialize(script=scripts)
    def run_first_task(self, script):
        self.run_task(script)

    @precondition(lambda self: len(self.tasks) < 3)
    @rule(script=scripts)
    def run_task(self, script):
        expected_directory = self.storage.create_directory(padded=False)
        run_program("cp", "-aT", self.directory, expected_directory)
        run_shell(script, expected_directory, check=False)
        url = f"/api/tasks/{self.box.complete_task(script, folder=self.directory)}"
        task = Task(url, self.model, read_contents(expected_directory))
        diff = self.box.get(f"{url}/diff")
        changed = diff_contents(task.start, task.end)
        files = {
            path for path in changed if is_file(task.start.get(path)) or is_file(task.end.get(path))
        }
        assert {change["path"] for change in diff["changes"] if change["path"][-1] != "/"} == files
        assert diff["skipped"] == []
        self.tasks.append(task)

    @rule(script=scripts)
    def edit_as_owner(self, script):
        run_shell(script, self.directory, check=False)
        self.model = read_contents(self.directory)

    @precondition(lambda self: self.tasks)
    @rule(data=st.data())
    def keep_remaining(self, data):
        task = self.draw_task(data)
        if self.box.get(task.url)["review"] == "kept" or task.kept:
            return self.keep_subset(data)
        requested = {
            path: (task.start.get(path), new)
            for path, new in diff_contents(task.start, task.end).items()
        }
        expected, before = apply_changes(self.model, requested), snapshot_tree(self.directory)
        response = self.box.call("POST", f"{task.url}/keep")
        assert response.status == (409 if expected is None else 200)
        if expected is not None:
            assert self.model != task.start or expected == task.end
            self.record_keep(task, expected, before, response.json["kept"])
        return None

    @precondition(lambda self: self.tasks)
    @rule(data=st.data())
    def keep_subset(self, data):
        task = self.draw_task(data)
        listed_paths = {change["path"] for change in self.box.get(f"{task.url}/diff")["changes"]}
        if not listed_paths - task.kept:
            return
        requested_paths = data.draw(
            st.lists(st.sampled_from(sorted(listed_paths - task.kept)), min_size=1)
        )
        before = snapshot_tree(self.directory)
        response = self.box.call("POST", f"{task.url}/keep", {"paths": requested_paths})
        if response.status == 409:
            assert self.model != task.start
            return
        kept = {change["path"] for change in response.expect_ok()["kept"]}
        assert set(requested_paths) <= kept <= listed_paths - task.kept
        actual = read_contents(self.directory)
        for path, content in diff_contents(self.model, actual).items():
            assert content in (task.end.get(path), None)
            if is_file(self.model.get(path)):
                assert (path in kept, self.model[path]) == (True, task.start[path])
        for path in kept:
            assert not is_file(task.end.get(path)) or actual[path] == task.end[path]
        self.record_keep(task, actual, before, response.json["kept"])

    def draw_task(self, data):
        return self.tasks[data.draw(st.integers(0, len(self.tasks) - 1))]

    def record_keep(self, task, model, before, kept):
        for path, content in diff_contents(self.model, model).items():
            task.applied[path] = (task.applied.get(path, [self.model.get(path)])[0], content)
            task.original_metadata.setdefault(path, before.get(path))
        task.kept |= {change["path"] for change in kept} or {"nothing"}
        self.model = model

    @precondition(lambda self: self.tasks)
    @rule(data=st.data(), action=st.sampled_from(["unkeep", "undo"]))
    def revert_task(self, data, action):
        task = self.draw_task(data)
        expected = apply_changes(
            self.model, {path: (new, old) for path, (old, new) in task.applied.items()}
        )
        response = self.box.call("POST", f"{task.url}/{action}")
        is_allowed = expected is not None and (action == "undo" or task.kept)
        assert response.status == (200 if is_allowed else 409)
        if is_allowed:
            actual = snapshot_tree(self.directory)
            for path, (old, _) in task.applied.items():
                assert not is_file(old) or actual[path] == task.original_metadata[path]
            self.model = expected
            task.kept, task.applied, task.original_metadata = set(), {}, {}
            if action == "undo":
                self.tasks = [other for other in self.tasks if other is not task]

    @rule(choice=st.integers(0, 5), kill=st.booleans())
    def sometimes_restart(self, choice, kill):
        if choice == 3:
            self.box.restart(kill=kill)

    @invariant()
    def check_directory_matches_model(self):
        assert read_contents(self.directory) == self.model


@pytest.mark.slow
def test_keep_and_undo_follow_the_model(volume):
    options = settings(max_examples=30, stateful_step_count=20)
    run_state_machine_as_test(lambda: ReviewStateMachine(volume), settings=options)
