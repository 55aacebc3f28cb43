"""The sidebar's task cache: all active and unreviewed tasks, and past tasks loaded on demand."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from box.client import ClientError
from box.models.events import Event
from box.models.tasks import ACTIVE_STATES, Task
from desktop.app.connection import Connection
from desktop.bridge import ErrorCallback, Refresher

NEEDS_YOU, TO_REVIEW, RUNNING, PAST = SECTIONS = "Needs you", "Ready to review", "Running", "Past"

_PAGE_SIZE = 500
_LISTED_EVENTS = ("task.created", "task.state", "keep", "cost")

type _CacheUpdate = Callable[[], None]


def get_section(task: Task) -> str:
    if task.active:
        return NEEDS_YOU if task.state == "waiting" else RUNNING
    return TO_REVIEW if "keep" in task.actions else PAST


class TaskCache:
    def __init__(
        self, connection: Connection, on_change: Callable[[], None], on_error: ErrorCallback
    ) -> None:
        self.by_id: dict[str, Task] = {}
        self.has_older = False
        self._connection, self._on_change, self._on_error = connection, on_change, on_error
        self._oldest_seq: int | None = None
        self._is_paging = False
        # Reads run sequentially, so that an older response never overwrites a newer one.
        self._pending_reads: deque[Callable[[], _CacheUpdate]] = deque()
        self._refresh = Refresher(self._run_pending_reads, self._apply_updates, self._handle_error)

    def handle_events(self, events: list[Event] | None) -> None:
        if events is not None:
            stale_ids = {
                event.task for event in events if event.task and event.type in _LISTED_EVENTS
            }
            self._pending_reads.extend(partial(self._read_task, task_id) for task_id in stale_ids)
        elif self._connection.is_connected:
            self._pending_reads.append(self._read_initial_tasks)
        if self._pending_reads:
            self._refresh()

    def load_older(self) -> None:
        if self.has_older and not self._is_paging:
            self._is_paging = True
            self._pending_reads.append(self._read_older)
            self._refresh()

    def group_by_section(self, query: str) -> dict[str, list[str]]:
        """Return the IDs of the tasks that match `query` by section, newest first."""
        words = query.casefold().split()
        sections: dict[str, list[str]] = {name: [] for name in SECTIONS}
        for task in sorted(self.by_id.values(), key=lambda task: -task.seq):
            if not words or _matches_query(task, words):
                sections[get_section(task)].append(task.id)
        return sections

    def _run_pending_reads(self) -> list[_CacheUpdate]:
        return [self._pending_reads.popleft()() for _ in range(len(self._pending_reads))]

    def _read_task(self, task_id: str) -> _CacheUpdate:
        return partial(self._add_tasks, self._connection.client.tasks(prefix=task_id))

    def _read_older(self) -> _CacheUpdate:
        return partial(
            self._add_page, self._connection.client.tasks(before=self._oldest_seq, limit=_PAGE_SIZE)
        )

    def _read_initial_tasks(self) -> _CacheUpdate:
        newest = self._connection.client.tasks(limit=_PAGE_SIZE)
        open_filters: list[dict[str, Any]] = [{"state": state} for state in ACTIVE_STATES]
        open_filters += [{"state": "done", "review": review} for review in ("pending", "conflict")]
        older = [
            task for filters in open_filters for task in self._iter_older_tasks(newest, filters)
        ]

        def replace_cache() -> None:
            self.by_id = {task.id: task for task in older if get_section(task) != PAST}
            self._add_page(newest)

        return replace_cache

    def _iter_older_tasks(self, page: list[Task], filters: dict[str, Any]) -> Iterator[Task]:
        while len(page) == _PAGE_SIZE:
            page = self._connection.client.tasks(**filters, before=page[-1].seq, limit=_PAGE_SIZE)
            yield from page

    def _add_page(self, page: list[Task]) -> None:
        self.has_older, self._is_paging = len(page) == _PAGE_SIZE, False
        self._oldest_seq = page[-1].seq if page else None
        self._add_tasks(page)

    def _add_tasks(self, tasks: list[Task]) -> None:
        self.by_id |= {task.id: task for task in tasks}

    def _apply_updates(self, updates: list[_CacheUpdate]) -> None:
        for apply_update in updates:
            apply_update()
        self._on_change()

    def _handle_error(self, error: ClientError) -> None:
        self._is_paging = False
        self._on_error(error)


def _matches_query(task: Task, words: list[str]) -> bool:
    text = " ".join([task.title, task.id, *(task.roots or [task.workspace])]).casefold()
    return all(word in text for word in words)
