"""Internal task and approval records, which extend the API's models."""

from box.models.base import Model
from box.models.tasks import Approval, Task


class Run(Model):
    """The data needed to finalize a run that a service restart interrupted."""

    uid: int
    groups: list[int] = []
    layers: list[str] = []


class TaskRecord(Task):
    owner: str | None = None
    """The account whose directories the task works on."""
    has_owner_title: bool = False
    """The owner gave `title`. Any other may quote the prompt, so the webhook never sends it."""
    trusted_hosts: list[str] = []
    """The entries of `hosts` that the owner wrote. Only those can allow a private address."""
    run: Run | None = None
    ended_seq: int | None = None
    """Orders a workspace's layers, and bounds the search for the task's events."""
    transaction: str | None = None
    """The token of the last Keep or Undo Keep that was committed."""
    has_kept_changes: bool = False

    @property
    def is_folder_task(self) -> bool:
        return bool(self.roots)


class ApprovalRecord(Approval):
    is_folder_task: bool = False

    def to_public(self) -> Approval:
        return Approval.model_validate(self.model_dump())
