"""Every feature through each interface that has it, at the usual size and ten times that."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import ExitStack

from bench.interfaces import api, app, command, portal
from bench.interfaces.fixture import Feature, FeatureTimer, Fixture, create_fixture
from bench.measuring import Table, format_duration
from bench.samples import SCALES, wait_for_idle_disk
from bench.tasks import get_newest_task_id, run_task, undo_newest_task

INTERFACES = {
    "api": api.open_timers,
    "command": command.open_timers,
    "portal": portal.open_timers,
    "app": app.open_timers,
}

_ROUNDS = 3
_SLOW = (Feature.BACKUP, Feature.RESTORE)
# Untimed setup and teardown. Otherwise each feature uses the state that the previous one left.
_SETUP: dict[Feature, Callable[[Fixture], object]] = {
    Feature.UNDO_LAYER: lambda fixture: run_task(fixture.box, "date >undo-me"),
    Feature.STREAM: Fixture.start_waiting_task,
    Feature.BACKUP: lambda fixture: fixture.backup.unlink(missing_ok=True),
}
_TEARDOWN: dict[Feature, Callable[[Fixture], object]] = {
    Feature.WORKSPACE_TASK: lambda fixture: undo_newest_task(fixture.box),
    Feature.UPLOAD: lambda fixture: undo_newest_task(fixture.box),
    Feature.APPROVE: lambda fixture: fixture.box.wait_for_task(get_newest_task_id(fixture.box)),
}


def run_benchmark(names: Collection[str] = tuple(INTERFACES)) -> Table:
    yield "Feature", *(f"`{name}`{mark}" for name in names for mark in ("", " x10"))
    times: dict[tuple[Feature, str, int], list[float]] = defaultdict(list)
    rounds = [[feature for feature in Feature if feature not in _SLOW]] * _ROUNDS + [list(_SLOW)]
    for scale in SCALES:
        with ExitStack() as stack:
            fixture = stack.enter_context(create_fixture(scale))
            timers_by_interface = {
                name: stack.enter_context(INTERFACES[name](fixture)) for name in names
            }
            for features in rounds:
                for name, timers in timers_by_interface.items():
                    for feature in filter(timers.__contains__, features):
                        times[feature, name, scale].append(
                            _time_feature(fixture, feature, timers[feature])
                        )
    for feature in Feature:
        cells = [times[feature, name, scale] for name in names for scale in SCALES]
        yield feature, *(format_duration(statistics.median(cell)) if cell else "" for cell in cells)


def _time_feature(fixture: Fixture, feature: Feature, timer: FeatureTimer) -> float:
    if setup := _SETUP.get(feature):
        setup(fixture)
    wait_for_idle_disk(fixture.box)
    elapsed = timer(get_newest_task_id(fixture.box))
    if teardown := _TEARDOWN.get(feature):
        teardown(fixture)
    return elapsed
