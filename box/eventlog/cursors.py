"""The last sequence number that each named log reader has processed."""

import asyncio
from pathlib import Path

from box.models.events import Cursor
from box.store.files import read_model, write_model


class Cursors:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._lock = asyncio.Lock()

    async def get(self, reader: str) -> int:
        cursor = await asyncio.to_thread(read_model, self._directory / reader, Cursor)
        return cursor.seq if cursor else 0

    async def set(self, reader: str, seq: int) -> None:
        async with self._lock:
            await asyncio.to_thread(write_model, self._directory / reader, Cursor(seq=seq))
