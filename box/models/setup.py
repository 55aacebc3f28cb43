"""First-run setup."""

from typing import Annotated

from pydantic import Field

from box.models.base import Model, Request

StepName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,39}$", examples=["name"])]


class SetupStep(Request):
    step: StepName
    skipped: bool = False


class StepTaken(Model):
    step: str
    skipped: bool = False
    at: str


class Setup(Model):
    done: bool = False
    done_at: str | None = None
    steps: list[StepTaken] = Field([], description="One entry per step, oldest first")
