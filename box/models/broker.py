"""The requests and responses of `broker.sock`."""

from typing import Any

from pydantic import Field, JsonValue

from box.models.base import Cents, Model, Request


class NewStep(Request):
    text: str = Field(min_length=1, max_length=4000)


class Question(Request):
    question: str = Field(min_length=1, max_length=4000)
    cost_cents: Cents = 0
    key: str | None = Field(None, max_length=200, description="An idempotency key")


class NewCall(Request):
    tool: str = Field(min_length=1, max_length=200)
    input: dict[str, JsonValue] = {}
    key: str | None = Field(None, max_length=200, description="An idempotency key")


class CallResult(Model):
    id: str
    ok: bool
    summary: str
    output: Any = None


class Summary(Request):
    text: str = Field(min_length=1, max_length=20_000)


class EmptyRequest(Request, title="Nothing"):
    pass
