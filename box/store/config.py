"""The service's configuration, from the `BOX_*` environment variables."""

import ipaddress
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from box.errors import CannotStart


@dataclass(frozen=True)
class Config:
    home: Path
    vault: Path
    listen: str
    port: int
    proxy_port: int
    owner: str | None

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> Config:
        def get_string(name: str, default: str) -> str:
            return environment.get(name, "").strip() or default

        def get_port(name: str, default: str) -> int:
            value = get_string(name, default)
            if not value.isdecimal() or len(value) > 20 or int(value) > 65535:
                message = f"Invalid {name} {value!r}: expected a port from 0 to 65535."
                raise CannotStart("bad_config", message)
            return int(value)

        listen = get_string("BOX_LISTEN", "127.0.0.1").strip("[]").replace("localhost", "127.0.0.1")
        try:
            ipaddress.ip_address(listen)
        except ValueError:
            message = f"Invalid BOX_LISTEN {listen!r}: expected an IP address, or :: for all."
            raise CannotStart("bad_config", message) from None
        return cls(
            home=Path(environment.get("BOX_HOME") or "/var/lib/box").resolve(),
            vault=Path(environment.get("BOX_VAULT") or "/etc/box/vault.env").resolve(),
            listen=listen,
            port=get_port("BOX_PORT", "7700"),
            proxy_port=get_port("BOX_PROXY_PORT", "8888"),
            owner=get_string("BOX_OWNER", "") or None,
        )

    @property
    def identity_key(self) -> Path:
        return self.vault.with_name("identity.key")
