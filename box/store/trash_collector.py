"""Deleting files through the trash directory, in the background where possible."""

import asyncio
import logging
from collections.abc import Iterable
from pathlib import Path

from box.store import reserve
from box.store.layout import Home
from box.store.trash import move_to_trash, purge_paths

logger = logging.getLogger(__name__)


class TrashCollector:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._pending: list[Path] = []
        self._worker: asyncio.Task[None] | None = None

    def schedule_purge(self, trashed_paths: Iterable[Path]) -> None:
        """Delete `trashed_paths`, which are already in the trash directory, in the background."""
        self._pending += trashed_paths
        if self._pending and (self._worker is None or self._worker.done()):
            self._worker = asyncio.create_task(self._purge_pending())

    async def delete(self, paths: list[Path]) -> None:
        """Delete `paths`, and return once their space is free."""
        await asyncio.to_thread(lambda: self._purge_paths(move_to_trash(self._home.trash, paths)))

    async def flush(self) -> None:
        """Wait until every scheduled path is deleted."""
        if self._worker:
            await asyncio.shield(self._worker)

    async def _purge_pending(self) -> None:
        while paths := self._pending:
            self._pending = []
            await asyncio.to_thread(self._purge_paths, paths)

    def _purge_paths(self, paths: list[Path]) -> None:
        try:
            purge_paths(paths)
        except OSError as error:
            logger.warning("Could not empty the trash, which the next start retries: %s", error)
        reserve.refill_reserve(self._home.reserve)
