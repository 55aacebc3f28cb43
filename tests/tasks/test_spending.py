"""The 24-hour window of spending, under a simulated wall clock and boot clock."""

import time
from datetime import UTC, datetime

import pytest

from box.models.event_types import parse_event
from box.tasks import spending
from box.tasks.spending import SpendingWindow

HOUR = 3600


class FakeTime:
    CLOCK_BOOTTIME = time.CLOCK_BOOTTIME
    wall_seconds, uptime_seconds = 1_800_000_000.0, 500.0

    def time(self):
        return self.wall_seconds

    def clock_gettime(self, clock_id):
        return self.uptime_seconds

    def advance_time(self, seconds):
        self.wall_seconds += seconds
        self.uptime_seconds += seconds

    def create_event(self, kind, **fields):
        at = datetime.fromtimestamp(self.wall_seconds, UTC).isoformat()
        defaults = {"task": "t1", "who": "owner", "approval": "a1", "approved": True}
        return parse_event({"type": kind, "at": at, **defaults, **fields})


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(spending, "time", clock := FakeTime())
    return clock


@pytest.fixture
def window(clock):
    window = SpendingWindow()
    window.apply_event(clock.create_event("cost", costCents=5))
    window.apply_event(clock.create_event("approval.answered", dailyLimitCents=4000))
    return window


@pytest.mark.parametrize("jump_hours", [0, 1000, -1000])
def test_entries_expire_after_24_elapsed_hours(clock, window, jump_hours):
    clock.wall_seconds += jump_hours * HOUR
    clock.advance_time(23 * HOUR)
    window.apply_event(clock.create_event("cost", costCents=2))
    window = SpendingWindow(window.to_bytes())
    assert (window.get_model_cents(), window.get_approved_limit_cents()) == (7, 4000)
    clock.advance_time(HOUR)
    assert (window.get_model_cents(), window.get_approved_limit_cents()) == (2, 0)


@pytest.mark.parametrize(("hours_off", "remaining_hours"), [(20, 4), (-1000, 24)])
def test_a_reboot_counts_the_time_that_the_box_was_off(clock, window, hours_off, remaining_hours):
    saved = window.to_bytes()
    clock.wall_seconds, clock.uptime_seconds = clock.wall_seconds + hours_off * HOUR, 10
    window = SpendingWindow(saved)
    clock.advance_time(remaining_hours * HOUR - 1)
    assert window.get_model_cents() == 5
    clock.advance_time(1)
    assert window.get_model_cents() == 0


def test_the_saved_state_does_not_grow_with_the_number_of_calls(clock):
    window = SpendingWindow()
    for _ in range(6000):
        clock.advance_time(0.1)
        window.apply_event(clock.create_event("cost", costCents=0.5))
    assert window.get_model_cents() == 3000
    assert len(window.to_bytes()) < 1000
