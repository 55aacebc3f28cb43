"""A simulated user, who submits one task at a time and then reviews it."""

import random
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from tools.soak import files
from tools.soak.assertions import InvariantError, assert_equal
from tools.soak.client import SoakClient
from tools.soak.directories import Review, SharedDirectory
from tools.soak.plans import Plan
from tools.soak.tracker import TERMINAL_STATES, TaskTracker, TrackedTask

WORKSPACES = ("home", "second", "third")

_MAX_LAYERS = 30
_MAX_DECISIONS = 4
_ERRORS = {"failing": "exit status 3", "denied": "exit status 4", "stuck": "time limit"}


class SimulatedUser:
    def __init__(
        self,
        client: SoakClient,
        tracker: TaskTracker,
        directories: Sequence[SharedDirectory],
        time_limit: int,
    ) -> None:
        self.outcomes: Counter[str] = Counter()
        self._client = client
        self._tracker = tracker
        self._directories = directories
        self._time_limit = time_limit

    def run_task(self, name: str, rng: random.Random) -> None:
        plan, kills = Plan.generate(name, rng), self._client.kills
        directory = rng.choice(self._directories) if rng.random() < 0.5 else None
        entry = self._tracker.planned[name] = TrackedTask(
            plan, None if directory else rng.choice(WORKSPACES)
        )
        if directory:
            # A task that is queued during a kill gets a new copy, so hold the lock until it runs.
            with directory.lock:
                entry.initial_files = directory.files
                task_id = self._submit_task(plan, folder=str(directory.path))
                state = entry.wait_for_state("running", *TERMINAL_STATES)
            assert_equal(state, "running", f"The first state of {task_id}")
        else:
            task_id = self._submit_task(plan, workspace=entry.workspace)
        final_state = self._drive_task(task_id, entry)
        # Use the state from the stream, because another user can undo this layer at any time.
        task = self._client.request_with_retry("GET", f"/api/tasks/{task_id}")
        task["state"] = final_state
        self.outcomes[self._classify_outcome(task, plan, self._client.kills > kills)] += 1
        self._check_result(task, entry)
        if directory and task["state"] == "done":
            self._review_task(
                directory, Review(task_id, plan.compute_changes(entry.initial_files)), plan, rng
            )
        elif entry.workspace and task["state"] == "done":
            self._undo_random_layer(entry.workspace, rng)
        elif rng.random() < 0.5:
            self._undo_task(task_id)

    def _submit_task(self, plan: Plan, **target_fields: str | None) -> str:
        request = {"title": plan.name, "worker": "script", "prompt": plan.script, **target_fields}
        while (response := self._client.try_request("POST", "/api/tasks", request)) is None:
            for task in self._client.request_with_retry("GET", "/api/tasks"):
                if task["title"] == plan.name:
                    return str(task["id"])
        assert_equal(response.error, None, f"The error for {plan.name}")
        return str(response.body["id"])

    def _drive_task(self, task_id: str, entry: TrackedTask) -> str:
        """Cancel, approve or deny the task as planned, and return its terminal state."""
        scenario = entry.plan.scenario
        if scenario == "cancelled":
            self._undo_task(task_id)
            return entry.wait_for_state("undone")  # a kill can fail it first
        if scenario in ("approved", "denied"):
            if (state := entry.wait_for_state("waiting", *TERMINAL_STATES)) in TERMINAL_STATES:
                return state
            [approval] = self._client.request_with_retry("GET", "/api/approvals", task=task_id)
            # After a kill the approval is already denied, which `_classify_outcome` accepts.
            body = {"approved": scenario == "approved"}
            self._client.try_request("POST", f"/api/approvals/{approval['id']}", body)
        return entry.wait_for_state(*TERMINAL_STATES)

    def _classify_outcome(self, task: Any, plan: Plan, was_killed: bool) -> str:
        error = task["error"] or ""
        if plan.scenario == "cancelled":
            return "cancelled"
        if was_killed and "box stopped" in error:
            return "killed"
        if "time limit" in error:
            # Under load any task can reach the limit, so check only that it was not early.
            started, ended = (datetime.fromisoformat(task[key]) for key in ("startedAt", "endedAt"))
            if (ended - started).total_seconds() >= self._time_limit:
                return "timed out"
        elif plan.scenario not in _ERRORS and task["state"] == "done":
            return "done"
        elif plan.scenario in _ERRORS and _ERRORS[plan.scenario] in error:
            return plan.scenario
        raise InvariantError(
            f"{task['id']}, planned as {plan.scenario}, is {task['state']}: {error}"
        )

    def _check_result(self, task: Any, entry: TrackedTask) -> None:
        diff = self._client.request_with_retry("GET", f"/api/tasks/{task['id']}/diff")
        if task["state"] == "done":
            assert_equal(
                task["summary"],
                files.compute_digest(entry.initial_files),
                f"The digest of the files that {task['id']} saw",
            )
        if task["state"] == "done" or _ERRORS["failing"] in (task["error"] or ""):
            paths = [change["path"] for change in diff["changes"]]
            if paths or not self._is_undone(task["id"]):
                assert_equal(
                    paths,
                    list(entry.plan.compute_changes(entry.initial_files)),
                    f"The diff of {task['id']}",
                )

    def _is_undone(self, task_id: str) -> bool:
        return bool(
            self._client.request_with_retry("GET", f"/api/tasks/{task_id}")["state"] == "undone"
        )

    def _review_task(
        self, directory: SharedDirectory, review: Review, plan: Plan, rng: random.Random
    ) -> None:
        subdirectory = plan.name if len(plan.written) > 1 else None
        for _ in range(rng.randint(1, _MAX_DECISIONS)):
            if rng.random() < 0.1:
                directory.edit_as_user(rng)
            if review.kept and rng.random() < 0.6:
                directory.apply_decision(review, "unkeep")
            elif subdirectory and not review.kept and rng.random() < 0.3:
                directory.apply_decision(review, "keep", subdirectory)
            elif review.kept != review.changes.keys():
                directory.apply_decision(review, "keep")
        if rng.random() < 0.7:
            directory.apply_decision(review, "undo")

    def _undo_random_layer(self, workspace: str, rng: random.Random) -> None:
        """Undo a random layer, which is often a lower layer of a running task."""
        stack = list(self._tracker.stacks[workspace])
        if stack and (len(stack) > _MAX_LAYERS or rng.random() < 0.4):
            self._undo_task(rng.choice(stack))

    def _undo_task(self, task_id: str) -> None:
        task = self._client.request_with_retry("POST", f"/api/tasks/{task_id}/undo")
        assert_equal(task["state"], "undone", f"{task_id}, after Undo")
