"""A user directory that several tasks share, with its expected content."""

import os
import random
import threading
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tools.scratch.machine import OWNER_ID, chown_to_owner
from tools.soak import files
from tools.soak.assertions import assert_equal
from tools.soak.client import SoakClient
from tools.soak.files import Changes

type Decision = Literal["keep", "unkeep", "undo"]

# With this many files, a task on btrfs starts from a snapshot instead of a copy.
_PADDING = {f"padding/{number}": "padding" for number in range(100)}


@dataclass
class Review:
    task_id: str
    changes: Changes
    kept: set[str] = field(default_factory=set)
    undone: bool = False


class SharedDirectory:
    def __init__(self, path: Path, client: SoakClient, *, padded: bool) -> None:
        self.path = path
        self.files = files.INITIAL_FILES | (_PADDING if padded else {})
        self.outcomes: Counter[str] = Counter()
        self.lock = threading.Lock()
        """Held while the directory is copied or changed, so the model sees the same order."""
        self._client = client
        files.write_files(path, self.files)
        chown_to_owner(path)

    def check_files(self, context: str) -> None:
        assert_equal(files.read_files(self.path), self.files, f"{self.path.name}, {context}")

    def edit_as_user(self, rng: random.Random) -> None:
        edit = {rng.choice(files.SHARED_PATHS): f"the owner wrote {rng.random()}"}
        with self.lock:
            files.write_files(self.path, edit)
            for path in edit:
                os.chown(self.path / path, OWNER_ID, OWNER_ID)
            self.files = self.files | edit

    def apply_decision(
        self, review: Review, decision: Decision, subdirectory: str | None = None
    ) -> None:
        """Send `decision` and check its effect. `subdirectory` limits a Keep to that path."""
        route = f"/api/tasks/{review.task_id}/{decision}"
        if decision == "keep":
            selected = {p for p in review.changes if p.startswith(subdirectory or "")} - review.kept
            changes = {path: review.changes[path] for path in selected}
            expected = (review.kept | selected, False)
        else:
            changes = dict(
                files.invert_changes({path: review.changes[path] for path in review.kept})
            )
            expected = (set(), decision == "undo")
        before, operation = (review.kept, False), f"{decision} of {review.task_id}"
        with self.lock:
            conflicts = files.find_conflicts(self.files, changes)
            body = {"paths": [subdirectory]} if subdirectory else None
            response = self._client.try_request("POST", route, body)
            actual = self._fetch_review_state(review.task_id)
            if response:
                error = response.error
                reported = error and (error.conflicts or str(error))
                assert_equal(reported, conflicts or None, f"The conflicts of {operation}")
            took_effect = not conflicts and (response is not None or actual == expected)
            assert_equal(
                actual, expected if took_effect else before, f"Kept and undone, after {operation}"
            )
            if took_effect:
                self.files = files.apply_layers(self.files, [changes])
                review.kept, review.undone = expected
            self.check_files(f"after {operation}")
            outcome = "interrupted" if not response else "rejected" if conflicts else decision
            self.outcomes[outcome] += 1

    def _fetch_review_state(self, task_id: str) -> tuple[set[str], bool]:
        diff = self._client.request_with_retry("GET", f"/api/tasks/{task_id}/diff", patch=False)
        task = self._client.request_with_retry("GET", f"/api/tasks/{task_id}")
        assert_equal(
            task["rescued"], [], f"Files rescued from {task_id} without a concurrent write"
        )
        return set(diff["kept"]), task["state"] == "undone"
