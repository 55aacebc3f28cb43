"""Token bucket rate limiting, with one bucket for each source."""

import math
import time
from collections.abc import Callable

from box.errors import TooMany

_MAX_SOURCES = 4096


def get_uptime() -> float:
    """Return monotonic seconds since boot, including time spent in suspend."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class RateLimiter:
    def __init__(
        self,
        description: str,
        *,
        burst: int,
        per_second: float,
        clock: Callable[[], float] = get_uptime,
    ) -> None:
        self._description = description
        self._burst = burst
        self._per_second = per_second
        self._clock = clock
        self._buckets: dict[str, tuple[float, float]] = {}

    def require_token(self, source: str) -> None:
        if (tokens := self._count_tokens(source)) < 1:
            seconds = math.ceil((1 - tokens) / self._per_second)
            message = f"Too many {self._description}. Try again in {seconds} s."
            raise TooMany("rate_limited", message, retryAfter=seconds)

    def consume_token(self, source: str) -> None:
        """Raise `rate_limited` if the bucket is empty. That does not extend the wait."""
        self.require_token(source)
        tokens = self._count_tokens(source) - 1
        self._buckets.pop(source, None)
        self._buckets[source] = tokens, self._clock()
        if len(self._buckets) > _MAX_SOURCES:
            del self._buckets[next(iter(self._buckets))]

    def _count_tokens(self, source: str) -> float:
        now = self._clock()
        tokens, updated_at = self._buckets.get(source, (self._burst, now))
        return min(self._burst, tokens + (now - updated_at) * self._per_second)
