"""Tasks and approvals."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from box.models.apps import UndoEffect
from box.models.base import Cents, Model, Query, Request, Seq
from box.models.hosts import BlockedHost, Hosts
from box.models.paths import DirectoryPath, WorkspaceName

State = Literal["queued", "running", "waiting", "done", "failed", "undone"]
Review = Literal["pending", "kept", "conflict", "undone"]
WorkerName = Literal["script", "agent", "claude", "droid"]
ApprovalState = Literal["pending", "approved", "denied"]
ApprovalKind = Literal["question", "budget", "tool"]
ShortText = Annotated[str, Field(min_length=1, max_length=200)]

ACTIVE_STATES: tuple[State, ...] = ("queued", "running", "waiting")
MAX_DIRECTORIES = 10


class NewTask(Request):
    title: Annotated[str, Field(max_length=200)] | None = None
    prompt: Annotated[str, Field(min_length=1, max_length=500_000)]
    worker: WorkerName | None = None
    model: ShortText | None = None
    budget_cents: Cents | None = None
    hosts: Hosts | None = None
    tools: Annotated[list[ShortText], Field(max_length=100)] | None = None
    workspace: WorkspaceName | None = None
    folder: DirectoryPath | None = None
    folders: (
        Annotated[list[DirectoryPath], Field(min_length=1, max_length=MAX_DIRECTORIES)] | None
    ) = None

    @model_validator(mode="after")
    def _validate_request(self) -> Self:
        if sum(target is not None for target in (self.workspace, self.folder, self.folders)) > 1:
            raise ValueError("Give at most one of workspace, folder and folders")
        if not self.prompt.strip():
            raise ValueError("The prompt is blank")
        return self

    @property
    def requested_directories(self) -> list[str]:
        return self.folders or ([] if self.folder is None else [self.folder])


class Task(Model):
    id: str
    seq: int = Field(description="The `seq` of its creation event; page with `before`")
    title: str
    prompt: str
    state: State = "queued"
    review: Review | None = None
    workspace: str
    roots: dict[str, str] | None = Field(None, description="A folder task's folders, by name")
    worker: WorkerName | Literal["upload"]
    model: str | None = None
    hosts: list[str] = []
    tools: list[str] | None = None
    budget_cents: int = 0
    cost_cents: float = 0
    changed: int = Field(0, description="How many paths its diff lists")
    error: str | None = None
    summary: str | None = None
    actions: list[str] = Field([], description="Which of `keep`, `unkeep` and `undo` apply now")
    conflicts: list[str] = Field([], description="The paths that stopped the last Keep or Undo")
    rescued: list[str] = Field([], description="Copies of files saved during a Keep")
    created_at: str
    started_at: str | None = None
    ended_at: str | None = None

    @property
    def active(self) -> bool:
        return self.state in ACTIVE_STATES


class Step(Model):
    at: str
    text: str


class ToolCall(Model):
    id: str
    at: str
    tool: str
    input: dict[str, Any]
    state: Literal["started", "done", "failed", "reversed"] = "started"
    summary: str | None = Field(None, description="The call's result or error")
    undo: UndoEffect = "nothing"
    reversal: str | None = Field(None, description="The result of reversing it")


class TaskDetail(Task):
    steps: list[Step]
    reached: list[str] = Field([], description="Each `host:port` that it connected to")
    blocked: list[BlockedHost] = []
    tool_calls: list[ToolCall] = []
    cannot_recall: list[str] = Field([], description="Effects that Undo cannot reverse")


class TaskQuery(Query):
    state: State | None = None
    review: Review | None = None
    workspace: str | None = Field(None, max_length=100)
    prefix: str | None = Field(None, pattern="^[a-z0-9]{1,10}$", description="Start of the id")
    before: Seq | None = Field(None, description="Only tasks with a lower `seq`")
    limit: int = Field(1000, ge=1, le=10_000)


class Approval(Model):
    id: str
    seq: int
    task: str
    kind: ApprovalKind = Field(
        "question", description="The box writes `budget` and `tool` questions"
    )
    daily: bool = Field(False, description="It raises the daily budget, so only the owner approves")
    question: str
    cost_cents: float = 0
    state: ApprovalState = "pending"
    by: str | None = None
    asked_at: str


class ApprovalQuery(Query):
    state: ApprovalState | None = None
    task: str | None = Field(None, max_length=100)
    limit: int = Field(1000, ge=1, le=10_000)


class ApprovalDecision(Request, title="Answer"):
    approved: bool
