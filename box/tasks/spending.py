"""The box's spending in the last 24 hours, as a fold over the log's events."""

import json
import time
from datetime import datetime
from typing import Literal

from box.models.event_types import ApprovalAnswered, CostCharged, LogEvent, SettingsChanged

WINDOW_SECONDS = 24 * 3600
# Amounts are summed for each minute, which limits the state to 1,440 entries of each kind.
_BUCKET_SECONDS = 60

_Kind = Literal["model", "purchase", "limit"]
_KINDS: tuple[_Kind, ...] = ("model", "purchase", "limit")


def _read_uptime() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class SpendingWindow:
    """Entries expire by the boot clock, so a jump of the wall clock does not affect them.

    The wall clock is read only to find the age of an event or of a saved entry. One that is dated
    in the future counts as new.
    """

    def __init__(self, saved: bytes = b"[]") -> None:
        """`saved` is a result of `serialize`."""
        self._cents_by_expiry: dict[_Kind, dict[float, float]] = {kind: {} for kind in _KINDS}
        for kind, timestamp, cents in json.loads(saved):
            self._add_entry(kind, timestamp, cents)

    def apply_event(self, event: LogEvent) -> None:
        kind: _Kind
        match event:
            case SettingsChanged() if "dailyBudgetCents" in event.keys:
                self._cents_by_expiry["limit"].clear()
                return
            case CostCharged():
                kind, cents = "model", event.cost_cents
            case ApprovalAnswered() if event.daily_limit_cents is not None:
                kind, cents = "limit", event.daily_limit_cents
            case ApprovalAnswered() if event.purchase_cents is not None:
                kind, cents = "purchase", event.purchase_cents
            case _:
                return
        self._add_entry(kind, datetime.fromisoformat(event.at).timestamp(), cents)

    def get_model_cents(self) -> float:
        return round(sum(self._get_entries("model").values()), 6)

    def get_purchase_cents(self) -> float:
        return sum(self._get_entries("purchase").values())

    def get_approved_limit_cents(self) -> int:
        """Return the highest daily limit that the owner approved in the window, or 0."""
        return int(max(self._get_entries("limit").values(), default=0))

    def to_bytes(self) -> bytes:
        offset = time.time() - _read_uptime() - WINDOW_SECONDS
        entries = [
            (kind, expiry + offset, cents)
            for kind in _KINDS
            for expiry, cents in self._get_entries(kind).items()
        ]
        return json.dumps(entries).encode()

    def _add_entry(self, kind: _Kind, timestamp: float, cents: float) -> None:
        age = max(0, time.time() - timestamp)
        if age >= WINDOW_SECONDS:
            return
        entries, expiry = self._cents_by_expiry[kind], _read_uptime() + WINDOW_SECONDS - age
        if kind == "limit":
            entries[expiry] = max(cents, entries.get(expiry, 0))
            return
        last_expiry = next(reversed(entries), None)
        if last_expiry is not None and last_expiry // _BUCKET_SECONDS == expiry // _BUCKET_SECONDS:
            cents += entries.pop(last_expiry)
            expiry = max(expiry, last_expiry)
        entries[expiry] = cents + entries.get(expiry, 0)

    def _get_entries(self, kind: _Kind) -> dict[float, float]:
        entries, uptime = self._cents_by_expiry[kind], _read_uptime()
        if entries and min(entries) <= uptime:
            for expiry in [expiry for expiry in entries if expiry <= uptime]:
                del entries[expiry]
        return entries
