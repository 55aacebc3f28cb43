"""Base classes, JSON encoding and validation for all models."""

import json
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from box.errors import Invalid


class Model(BaseModel):
    # `class New(Model, title="Old")` keeps the OpenAPI schema name and title of a renamed class.
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        defer_build=True,
    )


class Request(Model):
    """A request body. Unknown keys and values of the wrong type are rejected."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Query(Model):
    """The query string of a request."""

    model_config = ConfigDict(extra="forbid")


class Error(Model):
    error: str
    code: str
    conflicts: list[str] | None = None


Cents = Annotated[int, Field(ge=0, le=100_000_000)]
Seq = Annotated[int, Field(ge=0, lt=2**53)]


def trim_secret(text: str) -> str:
    """Remove what saving `text` in a file adds: a byte order mark and surrounding whitespace."""
    return text.strip().lstrip("\ufeff").strip()


def get_timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def to_json(value: object) -> bytes:
    """Unlike pydantic's encoder, this accepts the surrogate escapes of non-UTF-8 file names."""
    return _ENCODER.encode(value).encode()


def _dump_model(value: object) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump()
    raise TypeError(f"{type(value).__name__} is not JSON")


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=_dump_model)


def parse_json[M: BaseModel](data: bytes, model: type[M]) -> M:
    """Parse a request body as `model`, or raise `Invalid`. Empty `data` is treated as `{}`."""
    try:
        value = json.loads(data) if data.strip() else {}
    except (ValueError, RecursionError) as error:
        raise Invalid("invalid_json", f"The body is not JSON: {error}.") from None
    if not isinstance(value, dict):
        raise Invalid("invalid_request", "The body must be a JSON object.")
    return validate_request(value, model)


def validate_request[M: BaseModel](value: object, model: type[M]) -> M:
    try:
        return model.model_validate(value, by_name=False)
    except ValidationError as error:
        raise Invalid("invalid_request", f"{format_validation_error(error)}.") from None


def format_validation_error(error: ValidationError) -> str:
    messages = []
    for detail in error.errors(include_url=False, include_input=False)[:5]:
        location = ".".join(map(str, detail["loc"]))
        message = detail["msg"].removeprefix("Value error, ")
        if detail["type"] == "extra_forbidden":
            message = "Unknown key"
        messages.append(f"{location}: {message}" if location else message)
    return "; ".join(messages)
