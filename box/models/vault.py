"""The vault's keys. No response model contains a value."""

from typing import Annotated

from pydantic import Field, StringConstraints, field_validator

from box.models.base import Model, Query, Request, trim_secret

KeyName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,127}$")]


class VaultKey(Model):
    name: str
    set_at: str | None = Field(None, description="None if it was written into the file directly")
    runs_agents: bool = Field(
        False, exclude_if=lambda runs: not runs, description="This key is enough to run an agent"
    )


class KeyNameQuery(Query):
    name: KeyName


class VaultValue(Request):
    value: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=65_536)]

    @field_validator("value")
    @classmethod
    def _validate_value(cls, value: str) -> str:
        if "\0" in value:
            raise ValueError("A value cannot hold a NUL character")
        if not (trimmed := trim_secret(value)):
            raise ValueError("The value is blank")
        return trimmed
