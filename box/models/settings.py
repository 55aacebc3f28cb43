"""The owner, and the owner's settings."""

from typing import Annotated, Literal

from pydantic import Field

from box.models.base import Cents, Model, Request
from box.models.hosts import Hosts
from box.models.paths import DirectoryPath


class Settings(Request):
    name: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    agent_folders: Annotated[list[DirectoryPath], Field(max_length=200)] = []
    allowed_hosts: Annotated[list[Annotated[str, Field(max_length=300)]], Field(max_length=50)] = []
    daily_budget_cents: Cents = 2000
    default_budget_cents: Cents = 100
    default_hosts: Hosts = []
    default_worker: Literal["agent", "claude", "droid"] | None = None
    max_running_tasks: int = Field(8, ge=1, le=256)
    task_memory_mb: int = Field(4096, ge=16, le=2**24)
    task_processes: int = Field(1024, ge=8, le=2**20)
    task_disk_mb: int = Field(20_480, ge=1, le=2**30)
    task_output_mb: int = Field(64, ge=1, le=2**20)
    task_seconds: int = Field(4 * 3600, ge=1, le=2**24)


class Spending(Model):
    spent_cents: float = Field(description="The cost of all model calls in the last 24 hours")
    limit_cents: int = Field(description="The setting, or a higher limit that the owner approved")
    daily_budget_cents: int = Field(description="The setting")


class OwnerRequest(Request, title="OwnerChoice"):
    user: str = Field(min_length=1, max_length=256)


class Owner(Model):
    user: str | None = None
    set_at: str | None = Field(None, exclude_if=lambda at: at is None)


class Health(Model):
    ok: bool
    id: str
    version: str
    edition: str
