"""Pairing codes. They are kept only in memory, so a restart invalidates them."""

import re
import secrets
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from box.auth.devices import Devices, generate_token, hash_secret
from box.auth.rate_limit import RateLimiter, get_uptime
from box.errors import Forbidden
from box.eventlog.log import EventLog
from box.models.access import Paired
from box.models.event_types import PairingStarted

CODE_LIFETIME_SECONDS = 600

# Crockford's base 32. Twelve characters are 60 bits, which resists guessing from many addresses,
# so the rate limit can be per source and an attacker cannot lock the owner out.
_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_LOOKALIKES = str.maketrans("OIL", "011")
_MAX_CODES = 1024


@dataclass(frozen=True)
class PairingGrant:
    owner: bool
    who: str
    device_id: str | None
    """The device that requested the code. Revoking it invalidates the code."""


class PairingCodes:
    def __init__(
        self, devices: Devices, log: EventLog, clock: Callable[[], float] = get_uptime
    ) -> None:
        self._devices = devices
        self._log = log
        self._clock = clock
        self._codes: dict[str, tuple[PairingGrant, float]] = {}
        self._failure_limiter = RateLimiter(
            "wrong pairing codes", burst=10, per_second=0.1, clock=clock
        )

    async def issue_code(self, grant: PairingGrant) -> str:
        """Return a new code for `grant`. Earlier codes stay valid."""
        self._remove_invalid_codes()
        # The console renews its code continuously, so log only the first code of a grant.
        if all(grant != existing for existing, _ in self._codes.values()):
            await self._log.append(PairingStarted(who=grant.who, owner=grant.owner))
        code = "-".join("".join(secrets.choice(_ALPHABET) for _ in range(4)) for _ in range(3))
        self._codes[_hash_code(code)] = grant, self._clock() + CODE_LIFETIME_SECONDS
        if len(self._codes) > _MAX_CODES:
            del self._codes[next(iter(self._codes))]
        return code

    async def redeem_code(self, code: str, name: str, source: str) -> Paired:
        self._failure_limiter.require_token(source)
        self._remove_invalid_codes()
        grant, _ = self._codes.pop(_hash_code(code), (None, 0))
        if grant is None:
            self._failure_limiter.consume_token(source)
            message = "That pairing code is wrong, used or expired. Check it, or get a new one."
            raise Forbidden("wrong_code", message)
        token = generate_token()
        device = await self._devices.add(token, name, owner=grant.owner, who=grant.who)
        return Paired(token=token, device=device)

    def _remove_invalid_codes(self) -> None:
        now, revoked = self._clock(), {device.id for device in self._devices.all if device.revoked}
        self._codes = {
            key: (grant, expires_at)
            for key, (grant, expires_at) in self._codes.items()
            if expires_at > now and grant.device_id not in revoked
        }


def _hash_code(code: str) -> str:
    """Normalize and hash `code`, so that the timing of a lookup reveals nothing about it."""
    normalized = unicodedata.normalize("NFKC", code).upper().translate(_LOOKALIKES)
    return hash_secret(re.sub(r"[^0-9A-Z]", "", normalized))
