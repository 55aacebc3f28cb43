"""Log events, log queries and cursors."""

from typing import Annotated

from pydantic import ConfigDict, Field

from box.models.base import Model, Query, Request, Seq

ReaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]


class Event(Model):
    """Each type adds keys of its own."""

    model_config = ConfigDict(extra="allow")

    seq: int
    at: str
    type: str
    task: str | None = Field(None, exclude_if=lambda task: task is None)
    who: str | None = Field(None, exclude_if=lambda who: who is None)
    prev: str


class StreamQuery(Query):
    after: Seq | None = None
    task: str | None = Field(None, max_length=100)
    reader: ReaderName | None = Field(None, description="Start after this reader's cursor")


class LogQuery(StreamQuery):
    limit: int = Field(1000, ge=1, le=10_000)


class Cursor(Request):
    seq: Seq


class LogVerification(Model):
    ok: bool
    events: int
    signed: bool
    line: int | None = Field(None, description="The first altered line")
    message: str
