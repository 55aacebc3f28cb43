"""The task state machine: its transitions, its reducer, and the actions that each state allows."""

from collections.abc import Mapping, Sequence
from typing import Any

from box.errors import Conflict
from box.eventlog.index.table import Filters
from box.eventlog.log import EventLog
from box.models.event_types import (
    ApprovalAnswered,
    ApprovalAsked,
    CostCharged,
    FilesRescued,
    LogEvent,
    ReviewChanged,
    TaskCreated,
    TaskEvent,
    TaskStateChanged,
)
from box.models.records import ApprovalRecord, TaskRecord
from box.models.tasks import ACTIVE_STATES, State, Task
from box.tasks.tables import TaskTable

TRANSITIONS: Mapping[State, tuple[State, ...]] = {
    "queued": ("running", "failed", "undone"),
    "running": ("waiting", "done", "failed", "undone"),
    # `waiting` follows itself when one of several pending approvals raises the budget.
    "waiting": ("running", "waiting", "done", "failed", "undone"),
    "done": ("undone",),
    "failed": ("undone",),
    "undone": (),
}

# The index query for the tasks whose actions include `keep`.
KEEPABLE_FILTERS: Filters = {
    "state": ["done"],
    "review": ["pending", "conflict"],
    "changed": [True],
}


class TaskStateMachine:
    """The only writer of `task.state` events."""

    def __init__(self, log: EventLog, tasks: TaskTable) -> None:
        self._log = log
        self._tasks = tasks
        self._unsynced: dict[str, TaskStateChanged] = {}

    async def apply_transition(
        self,
        transition: TaskStateChanged,
        *,
        before: Sequence[LogEvent] = (),
        after: Sequence[LogEvent] = (),
    ) -> None:
        """Log `transition` in one write with the events that go `before` and `after` it.

        Raise `Conflict` if `TRANSITIONS` does not allow it.
        """
        task_id, state = transition.task, self._get_latest_state(transition.task, before)
        if transition.state not in TRANSITIONS[state]:
            message = f"Task {task_id} is {state}, so it cannot become {transition.state}."
            raise Conflict("invalid_transition", message)
        self._unsynced[task_id] = transition
        try:
            await self._log.append(*before, transition, *after)
        finally:
            if self._unsynced.get(task_id) is transition:
                del self._unsynced[task_id]

    def _get_latest_state(self, task_id: str, before: Sequence[LogEvent]) -> State:
        if any(isinstance(event, TaskCreated) for event in before):
            return "queued"
        return (self._unsynced.get(task_id) or self._tasks[task_id]).state


def get_allowed_actions(task: TaskRecord) -> list[str]:
    is_reviewable = task.is_folder_task and task.state == "done"
    is_allowed = {
        "keep": is_reviewable and task.changed > 0 and task.review != "kept",
        "unkeep": is_reviewable and task.has_kept_changes,
        "undo": "undone" in TRANSITIONS[task.state],
    }
    return [action for action in is_allowed if is_allowed[action]]


def check_can_keep(task: TaskRecord) -> None:
    """Raise `Conflict` with the cause. A task without changes passes, and keeps nothing."""
    _check_is_reviewable(task)
    if task.review == "kept":
        raise Conflict("already_kept", "The task's changes are already in the folder.")


def check_can_unkeep(task: TaskRecord) -> None:
    _check_is_reviewable(task)
    if not task.has_kept_changes:
        raise Conflict("not_kept", "Nothing of this task has been kept.")


def _check_is_reviewable(task: TaskRecord) -> None:
    if not task.is_folder_task:
        message = "Keep is for tasks on your folders. This one is a layer, which Undo takes out."
        raise Conflict("not_a_folder_task", message)
    if task.state != "done":
        raise Conflict("not_done", f"Only a task that is done can be kept. This is {task.state}.")


def to_public_task(task: TaskRecord) -> Task:
    fields = {name: getattr(task, name) for name in Task.model_fields}
    fields["actions"] = get_allowed_actions(task)
    return Task.model_construct(**fields)


def create_task_record(event: TaskCreated) -> TaskRecord:
    fields = event.to_record()
    return TaskRecord.model_validate(
        fields | {"id": event.task, "seq": event.seq, "createdAt": event.at}
    )


def reduce_task(task: TaskRecord, event: TaskEvent) -> TaskRecord:
    """Return `task` after `event`. The log is trusted, so no transition is refused here."""
    update: dict[str, Any] = {}
    match event:
        case TaskStateChanged():
            update = _get_transition_update(task, event)
        case CostCharged():
            update = {"cost_cents": round(task.cost_cents + event.cost_cents, 6)}
        case FilesRescued():
            update = {"rescued": [*task.rescued, *event.files]}
        case ReviewChanged():
            update = {"review": event.review, "conflicts": event.conflicts or []}
            if event.transaction:
                is_kept = event.result == "kept"
                update |= {"transaction": event.transaction, "has_kept_changes": is_kept}
    return task.model_copy(update=update)


def _get_transition_update(task: TaskRecord, event: TaskStateChanged) -> dict[str, Any]:
    names = ("state", "error", "summary", "changed", "budget_cents", "run")
    update = {name: value for name in names if (value := getattr(event, name)) is not None}
    if event.run:
        update["started_at"] = event.at
    if task.active and event.state not in ACTIVE_STATES:
        update |= {"run": None, "ended_at": event.at, "ended_seq": event.seq}
    if event.state == "done" and task.is_folder_task:
        # The `keep` event that records this is the next line, which a crash can truncate.
        update["review"] = "pending"
    if event.state == "undone":
        review = "undone" if task.is_folder_task else None
        update |= {"changed": 0, "conflicts": [], "review": review}
    return update


def create_approval_record(event: ApprovalAsked, task: TaskRecord) -> ApprovalRecord:
    fields = {"id": event.approval, "seq": event.seq, "askedAt": event.at}
    return ApprovalRecord.model_validate(
        event.to_record() | fields | {"isFolderTask": task.is_folder_task}
    )


def reduce_approval(approval: ApprovalRecord, event: ApprovalAnswered) -> ApprovalRecord:
    """The first answer wins."""
    if approval.state != "pending":
        return approval
    state = "approved" if event.approved else "denied"
    return approval.model_copy(update={"state": state, "by": event.who})
