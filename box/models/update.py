"""Updates of GurtOS itself. The updater and the service share these."""

from typing import Literal

from pydantic import Field

from box.models.base import Model, Query, Request
from box.models.hosts import WebUrl

Action = Literal["check", "apply", "retry", "rollback", "restart"]
Restart = Literal["idle", "now", "never"]
Step = Literal["starting", "downloading", "verifying", "writing"]


class Progress(Model):
    step: Step
    percent: int = 0


class Result(Model):
    outcome: Literal["updated", "rolledBack", "failed"]
    message: str
    at: str


class UpdaterState(Model):
    """The state that the updater writes and the service reads."""

    other: str | None = Field(None, description="The version in the other slot")
    can_roll_back: bool = False
    available: str | None = Field(None, description="A newer version in the feed")
    skipped: list[str] = Field([], description="Versions that were rolled back")
    checked_at: str | None = None
    check_error: str | None = None
    last: Result | None = Field(None, description="How the last update or rollback ended")


class Update(UpdaterState):
    supported: bool = Field(description="False where the box runs on another system than GurtOS")
    running: str
    feed: str | None = None
    progress: Progress | None = None
    next: str | None = Field(None, description="The version that a restart switches to")
    on_trial: bool = Field(False, description="The running version has yet to pass its check")
    restarting: bool = Field(False, description="The machine restarts once no task is running")
    restarts_unasked: bool = Field(
        False,
        description="False on a desktop and where a start needs a passphrase: there "
        "`idle` leaves the restart after an update to the owner",
    )
    summary: str | None = Field(None, description="A status message for the owner, if any")


class UpdateRequest(Request, title="UpdateWish"):
    action: Action = Field(description="`retry` is `apply` for a version that was rolled back")
    restart: Restart = Field("idle", description="`idle` waits for running tasks")


class UpdateFileQuery(Query):
    restart: Restart = "idle"


class FeedRequest(Request, title="FeedChoice"):
    feed: WebUrl | None = Field(description="Null restores the image's default feed")
