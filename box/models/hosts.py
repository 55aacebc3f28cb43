"""Host names, URLs and the rules of a host allowlist."""

import ipaddress
import re
from typing import Annotated, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from box.models.base import Model

# These suffixes are not in public DNS, so only the owner's network resolves them.
_LOCAL_SUFFIXES = (".home.arpa", ".internal", ".lan", ".local", ".localhost", ".test")
_MAX_NAME_LENGTH = 253
_MAX_URL_LENGTH = 2000
_DNS_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
# Resolvers read `127.1` and `0x7f000001` as addresses.
_NUMERIC_LABEL = re.compile(r"\d+|0x[0-9a-f]*")


def is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def normalize_host(host: str) -> str:
    """Return the canonical form of `host`. Raise `ValueError` unless it is a DNS name or an IP."""
    if is_ip_address(host) and "%" not in host:
        address = ipaddress.ip_address(host)
        return str(getattr(address, "ipv4_mapped", None) or address)
    if len(host) > _MAX_NAME_LENGTH + 1:  # Checked first: IDNA encoding takes quadratic time.
        raise ValueError("not a host")
    name = host.encode("idna").decode().lower().removesuffix(".")
    is_name = len(name) <= _MAX_NAME_LENGTH and _DNS_NAME.fullmatch(name)
    if not is_name or _NUMERIC_LABEL.fullmatch(name.split(".")[-1]):
        raise ValueError("not a host")
    return name


def format_host_port(host: str, port: int | None) -> str:
    bracketed = f"[{host}]" if ":" in host else host
    return bracketed if port is None else f"{bracketed}:{port}"


def normalize_url(value: str) -> str:
    text = value.strip().strip("\"'")
    text = text if "://" in text else f"https://{text}"
    # The limit includes the added scheme, so that a stored URL passes validation again.
    if len(text) > _MAX_URL_LENGTH:
        raise ValueError(f"Give a web address of up to {_MAX_URL_LENGTH} characters")
    try:
        url = urlsplit(text)
        normalize_host(url.hostname or "")
        if url.scheme in ("http", "https") and url.port != 0 and text.isprintable():
            return url.geturl()
    except ValueError:
        pass
    raise ValueError("Give a web address that starts with https:// or http://")


WebUrl = Annotated[str, Field(max_length=_MAX_URL_LENGTH), AfterValidator(normalize_url)]


class HostRule(NamedTuple):
    """An allowlist entry. A `port` of None matches every port."""

    host: str
    port: int | None = None
    wildcard: bool = False

    @classmethod
    def parse(cls, value: str) -> Self:
        text = value.strip().strip("\"'")
        if text == "*":
            return cls("", None, True)
        try:
            if is_ip_address(text):
                return cls(normalize_host(text))
            url = urlsplit(text if "://" in text else f"//{text}")
            # Reject CIDR notation, which would otherwise be parsed as one address and a path.
            if is_ip_address(url.hostname or "") and not url.scheme and url.path[1:].isdigit():
                raise ValueError("CIDR range")
            name = url.hostname or ""
            wildcard = name.startswith(("*.", "."))
            host = normalize_host(name.partition(".")[2] if wildcard else name)
            if url.port == 0 or (wildcard and is_ip_address(host)):
                raise ValueError("not a host")
        except ValueError:
            examples = "example.com, *.example.com or 192.168.1.5:8080"
            raise ValueError(f"{value!r} is not a host such as {examples}") from None
        return cls(host, url.port, wildcard)

    def __str__(self) -> str:
        name = f"*.{self.host}".removesuffix(".") if self.wildcard else self.host
        return format_host_port(name, self.port)

    @property
    def is_local_name(self) -> bool:
        is_local = "." not in self.host or self.host.endswith(_LOCAL_SUFFIXES)
        return is_local and not self.wildcard and not is_ip_address(self.host)

    @property
    def is_exact(self) -> bool:
        """Whether the rule is specific enough to allow a private address."""
        is_specific = self.port is not None or is_ip_address(self.host) or self.is_local_name
        return is_specific and not self.wildcard

    def matches(self, host: str, port: int) -> bool:
        if self.port not in (None, port):
            return False
        if self.wildcard:
            return not self.host or host.endswith(f".{self.host}")
        return host == self.host


def _normalize_rules(entries: list[str]) -> list[str]:
    return list(dict.fromkeys(str(HostRule.parse(entry)) for entry in entries))


Hosts = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=2000)]],
    Field(max_length=200),
    AfterValidator(_normalize_rules),
]


class BlockedHost(Model):
    host: str = Field(description="As `host:port`")
    reason: str
