"""What the model gateway needs to know about a provider and about its wire format."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, Protocol

from yarl import URL

from box.errors import BoxError, Invalid
from box.models.hosts import normalize_url

TokenCounts = Counter[str]
"""Keyed by `input`, `output`, `cacheRead`, `cacheWrite` and `cacheWrite1h` (part of the former)."""


@dataclass(frozen=True)
class Usage:
    model: str | None
    speed: str | None
    tokens: TokenCounts
    iterations: Sequence[tuple[str | None, TokenCounts]]
    """The model and tokens of each sampling iteration, if the provider lists them."""
    is_estimated: bool

    @property
    def total_input_tokens(self) -> int:
        return self.tokens["input"] + self.tokens["cacheRead"] + self.tokens["cacheWrite"]


@dataclass(frozen=True)
class Charge:
    cents: float
    model: str
    tokens: dict[str, int]
    is_estimated: bool


class Prefix(NamedTuple):
    """The start of a request's input, up to the end of one of its messages."""

    digest: bytes
    max_remaining_tokens: float
    """An upper bound on the input after it, which is infinite if its size gives none."""


class ModelRequest(Protocol):
    """A parsed request for a model's response."""

    model: str
    speed: str
    remote_feature: str | None
    """The part of the request that would make the provider reach another host."""
    max_input_tokens: float
    """An upper bound from the request's size, which is infinite if the size gives none."""
    estimated_input_tokens: int
    max_output_tokens: int
    min_output_tokens: int
    """The lowest output limit that still allows a useful response."""
    writes_hour_cache: bool

    def check_bounded(self) -> None:
        """Raise `Invalid` unless an output limit bounds the cost of the request."""

    def encode_body(self, max_output_tokens: int) -> bytes:
        """Return the body to send, with its output limit lowered to `max_output_tokens`."""

    def encode_token_count(self) -> bytes | None:
        """Return the body for the token counting route, or None if it cannot be counted."""

    def list_prefixes(self) -> list[Prefix]:
        """Return the prefixes, shortest first, or none if the input cannot be counted."""


class UsageMeter(Protocol):
    """Reads the usage figures from one response while the response passes through."""

    def read_chunk(self, chunk: bytes) -> None:
        """Read the next bytes of an event stream."""

    def read_body(self, body: bytes) -> None:
        """Read a response that is not a stream."""

    def get_usage(self) -> Usage:
        """Return the reported figures, with estimates for those that are missing."""


class ModelApi(Protocol):
    """One wire format. A module with these functions implements it."""

    def parse_request(self, body: bytes) -> ModelRequest:
        """Raise `Invalid` if `body` is not a request in this format."""

    def parse_token_count(self, body: bytes) -> int | None:
        """Return the count in a response of the token counting route, if it has one."""

    def create_meter(self, estimated_input_tokens: int, max_output_tokens: int) -> UsageMeter:
        """The parameters limit the estimates that replace missing figures."""

    def encode_error(self, error: BoxError) -> bytes:
        """Return `error` as a response body that this format's clients display."""


class Route(Enum):
    PAID = "a model request that is metered"
    COUNT = "a token count, which costs nothing"
    READ = "a GET that costs nothing"


@dataclass(frozen=True)
class Provider:
    api: ModelApi
    key_name: str
    url_name: str
    """The vault entry that points the box at a gateway."""
    hosts: tuple[str, ...]
    key_header: tuple[str, str]
    routes: Mapping[str, Route]
    """Keyed by method and path. No other route gets the key."""
    header_prefixes: tuple[str, ...]
    """Only these request headers are forwarded, since others could redirect a gateway."""
    allows_keyless_url: bool = False
    """Whether `url_name` alone is enough, as it is for a local model server."""

    @property
    def count_path(self) -> str | None:
        names = (name for name, route in self.routes.items() if route is Route.COUNT)
        return next((name.partition(" ")[2] for name in names), None)

    def is_configured(self, vault: Mapping[str, str]) -> bool:
        return self.key_name in vault or (self.allows_keyless_url and self.url_name in vault)

    def get_base_url(self, vault: Mapping[str, str], host: str) -> URL:
        try:
            url = URL(normalize_url(vault.get(self.url_name, host)))
        except ValueError:
            message = (
                f"{self.url_name} in the vault is not an address such as http://127.0.0.1:11434."
            )
            raise Invalid("bad_base_url", message) from None
        return url.with_path(url.path.rstrip("/").removesuffix("/v1"))
