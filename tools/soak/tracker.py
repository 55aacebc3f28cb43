"""Task states and workspace layers, derived from the event stream."""

import queue
from collections import defaultdict
from dataclasses import dataclass, field

from tools.soak import files
from tools.soak.assertions import InvariantError, assert_equal
from tools.soak.client import TIMEOUT_SECONDS
from tools.soak.files import Changes, Files
from tools.soak.plans import Plan
from tools.soak.readers import Event

TERMINAL_STATES = ("done", "failed", "undone")
_NEXT_STATES = {
    "queued": ("running", "failed", "undone"),
    "running": ("waiting", *TERMINAL_STATES),
    "waiting": ("running", *TERMINAL_STATES),
    "done": ("undone",),
    "failed": ("undone",),
    "undone": (),
}


@dataclass
class TrackedTask:
    plan: Plan
    workspace: str | None
    initial_files: Files = field(default_factory=dict)
    """The files that the task is expected to see when it starts."""
    state: str = "queued"
    base_layers: list[str] = field(default_factory=list)
    """The workspace's layers when the task was accepted."""
    state_queue: queue.SimpleQueue[str] = field(default_factory=queue.SimpleQueue)

    def wait_for_state(self, *states: str) -> str:
        try:
            while (state := self.state_queue.get(timeout=TIMEOUT_SECONDS)) not in states:
                pass
        except queue.Empty:
            raise InvariantError(f"{self.plan.name} is stuck in the state {self.state}") from None
        return state


class TaskTracker:
    """Only the thread that reads the stream may call `handle_event`."""

    def __init__(self) -> None:
        self.planned: dict[str, TrackedTask] = {}
        """Tasks without a `task.created` event yet, by title."""
        self.accepted: dict[str, TrackedTask] = {}
        self.stacks: dict[str, list[str]] = defaultdict(list)
        """Oldest layer first."""
        self.peak_concurrency = 0
        self._active_ids: set[str] = set()
        self._layers: dict[str, Changes] = {}

    def compute_view(self, stack: list[str]) -> Files:
        return files.apply_layers(files.INITIAL_FILES, (self._layers[layer] for layer in stack))

    def handle_event(self, event: Event) -> None:
        if event["type"] == "task.created":
            entry = self.accepted[event["task"]] = self.planned.pop(event["title"])
            entry.base_layers = list(self.stacks[entry.workspace]) if entry.workspace else []
        elif event["type"] == "task.state":
            self._change_state(event["task"], self.accepted[event["task"]], event)

    def _change_state(self, task_id: str, entry: TrackedTask, event: Event) -> None:
        old, new = entry.state, event["state"]
        if new not in _NEXT_STATES[old]:
            raise InvariantError(f"{task_id} went from {old} to {new}")
        entry.state = new
        self._active_ids.discard(task_id) if new in TERMINAL_STATES else self._active_ids.add(
            task_id
        )
        self.peak_concurrency = max(self.peak_concurrency, len(self._active_ids))
        if entry.workspace:
            stack = self.stacks[entry.workspace]
            if "run" in event:
                # The stack can change while a task starts, so use the layers that the event
                # reports.
                mounted = event["run"]["layers"][::-1]
                missing = {*entry.base_layers}.intersection(stack).difference(mounted)
                assert_equal(missing, set(), f"Layers that {task_id} started without")
                entry.initial_files = self.compute_view(mounted)
            if new == "done":
                self._layers[task_id] = entry.plan.compute_changes(entry.initial_files)
                stack.append(task_id)
            elif old == "done":
                stack.remove(task_id)
        entry.state_queue.put(new)
