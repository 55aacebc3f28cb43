"""A typed model for each kind of log event. `models.events.Event` is the API's generic view."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, SkipValidation

from box.models.apps import UndoEffect
from box.models.base import Model
from box.models.changes import PathChange
from box.models.records import Run
from box.models.tasks import ApprovalKind, Review, State

_MODELS_BY_TYPE: dict[str, type[LogEvent]] = {}


class LogEvent(Model):
    type: str
    seq: int = Field(default=0, exclude=True)
    """Assigned by the log, as is `at`."""
    at: str = Field(default="", exclude=True)

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if isinstance(event_type := cls.model_fields["type"].default, str):
            _MODELS_BY_TYPE[event_type] = cls

    def to_record(self) -> dict[str, Any]:
        """Return the keys that the log stores for this event."""
        return self.model_dump(exclude_none=True)


def parse_event(record: Mapping[str, Any]) -> LogEvent | None:
    """Return None if a newer version wrote `record` with a type that this version lacks."""
    model = _MODELS_BY_TYPE.get(record["type"])
    return model.model_validate(record) if model else None


class TaskEvent(LogEvent):
    task: str


class TaskCreated(TaskEvent):
    type: str = "task.created"
    who: str | None = None
    title: str
    has_owner_title: bool | None = None
    prompt: str
    worker: str
    model: str | None = None
    hosts: list[str] | None = None
    trusted_hosts: list[str] | None = None
    tools: list[str] | None = None
    budget_cents: int | None = None
    workspace: str
    roots: dict[str, str] | None = None
    owner: str | None = None


class TaskStateChanged(TaskEvent):
    """Only `tasks.state.TaskStateMachine` logs this event."""

    type: str = "task.state"
    state: State
    who: str | None = None
    run: Run | None = None
    budget_cents: int | None = None
    error: str | None = None
    summary: str | None = None
    changed: int | None = None


class TaskStepped(TaskEvent):
    type: str = "task.step"
    text: str = ""


class ReviewChanged(TaskEvent):
    type: str = "keep"
    result: Literal["pending", "kept", "conflict", "reverted"]
    review: Review
    who: str | None = None
    # Up to 500,000 entries, which no reader of the typed event uses.
    changes: SkipValidation[list[PathChange] | None] = None
    conflicts: list[str] | None = None
    transaction: str | None = None
    """The token of the transaction that this event commits."""


class FilesRescued(TaskEvent):
    type: str = "keep.rescued"
    files: list[str]


class ApprovalAsked(TaskEvent):
    type: str = "approval.asked"
    approval: str
    kind: ApprovalKind = "question"
    daily: bool | None = None
    """Marks the daily budget. It is not a `kind`, because version 0.1 refuses an unknown one."""
    question: str
    cost_cents: int | float = 0


class ApprovalAnswered(TaskEvent):
    type: str = "approval.answered"
    who: str
    approval: str
    approved: bool
    daily_limit_cents: int | None = None
    purchase_cents: float | None = None


class CostCharged(TaskEvent):
    type: str = "cost"
    call: str = ""
    cost_cents: float
    model: str | None = None
    tokens: Mapping[str, int] | None = None
    estimated: bool | None = None


class HostAllowed(TaskEvent):
    type: str = "net.allowed"
    host: str


class HostBlocked(TaskEvent):
    type: str = "net.blocked"
    host: str
    reason: str


class ToolCalled(TaskEvent):
    type: str = "tool.call"
    call: str
    tool: str
    input: dict[str, Any]
    undo: UndoEffect


class ToolReturned(TaskEvent):
    type: str = "tool.result"
    call: str
    ok: bool
    summary: str
    undo: UndoEffect


class ToolReversed(TaskEvent):
    type: str = "tool.reversed"
    call: str
    summary: str


class LogSigned(LogEvent):
    type: str = "log.signed"


class LogAltered(LogEvent):
    type: str = "log.altered"
    reason: str


class UserEvent(LogEvent):
    who: str


class PairingStarted(UserEvent):
    type: str = "pairing.started"
    owner: bool


class DeviceEvent(UserEvent):
    device: str
    name: str
    owner: bool


class DevicePaired(DeviceEvent):
    type: str = "device.paired"


class DeviceRevoked(DeviceEvent):
    type: str = "device.revoked"


class VaultKeySet(UserEvent):
    type: str = "vault.set"
    name: str


class VaultKeyRemoved(UserEvent):
    type: str = "vault.removed"
    name: str


class SettingsChanged(UserEvent):
    type: str = "settings.changed"
    keys: list[str]


class OwnerChanged(UserEvent):
    type: str = "owner.changed"
    user: str | None


class CertificateChanged(UserEvent):
    type: str = "tls.changed"
    fingerprint: str


class WebhookChanged(UserEvent):
    type: str = "webhook.changed"
    host: str | None

    def to_record(self) -> dict[str, Any]:
        """A `host` of null records that the webhook was removed."""
        return self.model_dump()


class NetworkSwitched(UserEvent):
    type: str = "network.switched"
    open: bool


class SetupFinished(UserEvent):
    type: str = "setup.finished"


class AppSwitched(UserEvent):
    type: str = "app.switched"
    app: str
    enabled: bool


class BackupStarted(UserEvent):
    type: str = "backup.started"


class BackupRestored(UserEvent):
    type: str = "backup.restored"
    box: str
    made_at: str


class ResetRequested(UserEvent):
    type: str = "reset.asked"


class ResetFailed(LogEvent):
    type: str = "reset.failed"
    error: str


class UpdateRequested(UserEvent):
    type: str = "update.asked"
    action: str


class UpdateReady(LogEvent):
    type: str = "update.ready"
    version: str


class UpdateAvailable(LogEvent):
    type: str = "update.available"
    version: str
    message: str


class UpdateEnded(LogEvent):
    type: str = "update.ended"
    outcome: str
    message: str
