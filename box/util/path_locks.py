"""Mutual exclusion between paths that are equal or nested."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path


def paths_overlap(first: Path, second: Path) -> bool:
    return first.is_relative_to(second) or second.is_relative_to(first)


class PathLocks:
    def __init__(self) -> None:
        self._held: list[list[Path]] = []
        self._released = asyncio.Event()

    @asynccontextmanager
    async def acquire(self, paths: Iterable[str]) -> AsyncIterator[None]:
        requested = [Path(path) for path in paths]
        while any(paths_overlap(a, b) for held in self._held for a in held for b in requested):
            await self._released.wait()
        self._held.append(requested)
        try:
            yield
        finally:
            self._held.remove(requested)
            self._released.set()
            self._released = asyncio.Event()
