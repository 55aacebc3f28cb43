"""The data that a task's page shows, read from the service."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from box.client import Client
from box.client.diffs import read_file_list
from box.formatting.changes import count_unit_sizes
from box.models.changes import ChangeWarning, Diff, Skipped
from box.models.files import FileDiff
from box.models.tasks import Approval, TaskDetail


@dataclass(frozen=True)
class Review:
    task: TaskDetail
    approvals: list[Approval]
    """Oldest first, so that a new approval never moves a button under the pointer."""
    files: list[FileDiff]
    skipped: list[Skipped]
    warnings: list[ChangeWarning]

    @property
    def keepable_files(self) -> list[FileDiff]:
        return [file for file in self.files if not file.kept] if "keep" in self.task.actions else []

    @cached_property
    def paths(self) -> list[str]:
        return [file.path for file in self.files]

    @cached_property
    def unit_sizes(self) -> Counter[str | None]:
        return count_unit_sizes(self.keepable_files)


def read_review(client: Client, task_id: str) -> Review:
    """Read the task with its pending approvals or its diff. Blocks, so call it on a thread."""
    task = client.task(task_id)
    diff = Diff() if task.active else read_file_list(client, task_id)
    approvals = client.approvals(state="pending", task=task_id)[::-1] if task.active else []
    return Review(task, approvals, diff.files, diff.skipped, diff.warnings)
