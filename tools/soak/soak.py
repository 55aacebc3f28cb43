"""A soak run of one box on one filesystem."""

import json
import math
import os
import queue
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from tools.scratch.box import ScratchBox, wait_until
from tools.soak import audit, files
from tools.soak.assertions import InvariantError, assert_equal
from tools.soak.client import TIMEOUT_SECONDS, SoakClient
from tools.soak.directories import SharedDirectory
from tools.soak.readers import Reader, create_slow_reader
from tools.soak.resources import get_resource_usage
from tools.soak.tracker import TaskTracker
from tools.soak.user import WORKSPACES, SimulatedUser

_USERS_PER_DIRECTORY = 2
_SLOW_READER_COUNT = 3
_CLEANUP_TIMEOUT_SECONDS = 60
_TRANSACTION_TIMEOUT_SECONDS = 3
# Allows for lazy imports and for heap fragmentation.
_MAX_GROWTH_MB = 20


@dataclass(frozen=True)
class SoakConfig:
    tasks: int
    concurrency: int
    kills: int
    time_limit: int


def prepare_box(box: ScratchBox, config: SoakConfig) -> None:
    """Write the settings, the workspace bases and the log signing key before the first start."""
    for name in WORKSPACES:
        files.write_files(box.home / "workspaces" / name, files.INITIAL_FILES)
    settings = {
        "agentFolders": [str(box.home.with_name("home"))],
        "maxRunningTasks": config.concurrency,
        "taskSeconds": config.time_limit,
    }
    (box.home / "settings.json").write_text(json.dumps(settings))
    box.vault.parent.mkdir()
    box.vault.with_name("identity.key").write_bytes(os.urandom(32))


class Soak:
    """All kills are in the first half, so that leaks accumulate in one process in the second."""

    def __init__(self, box: ScratchBox, config: SoakConfig, seed: str) -> None:
        self._box, self._config, self._seed = box, config, seed
        self._client, self._tracker = SoakClient(box), TaskTracker()
        home, api = box.home.with_name("home"), self._client.api
        self._directories = [
            SharedDirectory(home / f"directory{number}", self._client, padded=number % 2 == 0)
            for number in range(max(2, config.concurrency // _USERS_PER_DIRECTORY))
        ]
        self._users = [
            SimulatedUser(self._client, self._tracker, self._directories, config.time_limit)
            for _ in range(config.concurrency)
        ]
        self._readers = [Reader(api, lambda _, event: self._tracker.handle_event(event))]
        self._readers += [
            create_slow_reader(api, self._create_rng(f"r{n}")) for n in range(_SLOW_READER_COUNT)
        ]
        self._failures: list[Exception] = []

    def run(self) -> dict[str, str]:
        """Return the report's rows, or raise `InvariantError`."""
        client, tracker = self._client, self._tracker
        tasks, start_time = self._config.tasks, time.monotonic()
        self._box.restart()  # the first start imports more, to create certificates
        baseline, memory = get_resource_usage(self._box), self._box.get_memory_mb()
        half = tasks // 2
        for numbers, kills in ((range(half), self._config.kills), (range(half, tasks), 0)):
            self._run_tasks(numbers, kills)
            audit.check_tasks(client, tracker)
            audit.check_files(client, tracker, self._directories)
            _retry_check(lambda: audit.check_space_is_freed(client, tracker))
            _retry_check(
                lambda: assert_equal(get_resource_usage(self._box), baseline, "The idle box")
            )
            verification = audit.check_log(client, self._readers)
        _retry_check(lambda: audit.check_memory(self._box, memory + _MAX_GROWTH_MB))
        return {
            "tasks": f"{tasks} in {time.monotonic() - start_time:.0f} s, "
            f"up to {tracker.peak_concurrency} at once",
            "outcomes": _format_counts(user.outcomes for user in self._users),
            "decisions": _format_counts(directory.outcomes for directory in self._directories),
            "kills": f"{client.kills}, {client.kills_in_transactions} inside a Keep or Undo; "
            f"slowest start {client.slowest_start:.1f} s",
            "log": f"{verification} Each of {len(self._readers)} readers received each event once.",
            "resources": ", ".join(f"{len(items)} {name}" for name, items in baseline.items()),
            "memory": f"{memory:.0f} MB at first, {self._box.get_memory_mb():.0f} MB at the end",
        }

    def _create_rng(self, name: str) -> random.Random:
        return random.Random(f"{self._seed} {name}")

    def _run_tasks(self, numbers: range, kills: int) -> None:
        pending: queue.SimpleQueue[int] = queue.SimpleQueue()
        for number in numbers:
            pending.put(number)

        def run_user(user: SimulatedUser) -> None:
            with suppress(queue.Empty):
                while True:
                    name = f"n{pending.get_nowait()}"
                    user.run_task(name, self._create_rng(name))

        for reader in self._readers:
            reader.open()
        reader_threads = [self._start_thread(reader.read) for reader in self._readers]
        user_threads = [self._start_thread(partial(run_user, user)) for user in self._users]
        self._inject_kills(pending, len(numbers), kills)
        self._wait_or_raise(lambda: not any(thread.is_alive() for thread in user_threads))
        last_seq = self._client.api.last_seq()
        for reader in self._readers:
            reader.catch_up.set()
        self._wait_or_raise(
            lambda: all(len(r.prev_hashes) >= last_seq for r in self._readers), TIMEOUT_SECONDS
        )
        for reader in self._readers:
            reader.close()
        self._wait_or_raise(lambda: not any(thread.is_alive() for thread in reader_threads))

    def _inject_kills(self, pending: queue.SimpleQueue[int], tasks: int, kills: int) -> None:
        thresholds = sorted(self._create_rng("kills").choices(range(tasks), k=kills))
        while thresholds:
            self._wait_or_raise(lambda: pending.qsize() <= thresholds[-1])
            # A random kill seldom interrupts a transaction, so every second kill waits for one.
            if len(thresholds) % 2:
                with suppress(TimeoutError):
                    wait_until(lambda: self._client.is_in_transaction, _TRANSACTION_TIMEOUT_SECONDS)
            self._client.kill_and_restart()
            thresholds.pop()

    def _start_thread(self, function: Callable[[], None]) -> threading.Thread:
        def record_failure() -> None:
            try:
                function()
            except Exception as failure:
                self._failures.append(failure)

        thread = threading.Thread(target=record_failure, daemon=True)
        thread.start()
        return thread

    def _wait_or_raise(self, condition: Callable[[], bool], timeout: float = math.inf) -> None:
        wait_until(lambda: condition() or self._failures, timeout)
        if self._failures:
            raise self._failures[0]


def _retry_check(check: Callable[[], None]) -> None:
    """Retry `check`, because the box deletes files and trims memory in the background."""

    def is_passing() -> bool:
        with suppress(InvariantError):
            check()
            return True
        return False

    try:
        wait_until(is_passing, _CLEANUP_TIMEOUT_SECONDS)
    except TimeoutError:
        check()


def _format_counts(counts: Iterable[Counter[str]]) -> str:
    return ", ".join(f"{count} {label}" for label, count in sum(counts, Counter()).most_common())
