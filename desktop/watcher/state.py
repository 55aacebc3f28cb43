"""The watcher's cache of the service's state."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from box.models.events import Event
from box.models.tasks import Approval, Task
from box.models.update import Update

type ConnectionStatus = Literal["starting", "owner", "offline", "guest"]

# GNOME Shell keeps ten notifications per app, and drops the oldest.
MAX_FINISHED_NOTIFICATIONS = 3
MAX_APPROVAL_NOTIFICATIONS = 4


@dataclass
class WatcherState:
    status: ConnectionStatus = "starting"
    tasks: dict[str, Task] = field(default_factory=dict)
    """Only the tasks that a label, menu or notification shows."""
    approvals: list[Approval] = field(default_factory=list)
    finished_task_ids: list[str] = field(default_factory=list)
    """The latest tasks that finished while the watcher ran, and are not yet reviewed."""
    update: Update | None = None
    alerts: dict[str, Event] = field(default_factory=dict)
    """The latest backup, restore and reset events since the watcher started, by type."""
    _newest_seq: int | None = None

    def update_tasks(self, tasks: Iterable[Task], *, is_full_reload: bool) -> None:
        """Merge `tasks` into the cache, or replace the cache if `is_full_reload`.

        Finished tasks are detected by comparing states, not from events: after a crash the service
        logs those events before the watcher reconnects.
        """
        previous_tasks, newest_seq = self.tasks, self._newest_seq
        self.tasks = {} if is_full_reload else dict(previous_tasks)
        self._newest_seq = 0 if is_full_reload else newest_seq or 0
        for task in sorted(tasks, key=lambda task: task.seq):
            previous = previous_tasks.get(task.id)
            should_notify = (
                previous.active if previous else newest_seq is not None and task.seq > newest_seq
            )
            if should_notify and not task.active and _is_unreviewed(task):
                self.finished_task_ids.append(task.id)
            self.tasks[task.id] = task
            self._newest_seq = max(self._newest_seq, task.seq)
        finished = (
            self.tasks[task_id] for task_id in self.finished_task_ids if task_id in self.tasks
        )
        self.finished_task_ids = [task.id for task in finished if _is_unreviewed(task)][
            -MAX_FINISHED_NOTIFICATIONS:
        ]
        self.tasks = {
            task_id: task
            for task_id, task in self.tasks.items()
            if is_open_task(task) or task_id in self.finished_task_ids
        }


def is_open_task(task: Task) -> bool:
    """Return whether `task` is active, or has directory changes that can be kept or undone."""
    return task.active or bool(task.roots and task.changed)


def _is_unreviewed(task: Task) -> bool:
    is_decided = task.state == "undone" or task.review in ("kept", "conflict")
    return not is_decided and task.worker != "upload"
