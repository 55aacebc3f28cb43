"""Copies a worker's output to `worker.log`, up to taskOutputMb."""

import asyncio
import os
from pathlib import Path

from box.errors import is_disk_full
from box.sandbox.limits import DISK_FULL, StopReason, format_limit_error

_TAIL_BYTES = 2000


class OutputLogger:
    def __init__(self, file: Path, limit_mb: int) -> None:
        self._file = file
        self._limit_mb = limit_mb
        self._tail = b""

    @property
    def last_line(self) -> str | None:
        lines = self._tail.decode(errors="replace").strip().splitlines()
        return lines[-1].strip()[:500] if lines else None

    async def copy_from(self, pipe: int) -> StopReason | None:
        """Copy `pipe` until EOF, the size limit or a full disk, and then close it."""
        reader = asyncio.StreamReader(limit=1 << 19)
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(pipe, "rb", 0)
        )
        remaining_bytes = self._limit_mb << 20
        try:
            while chunk := await reader.read(1 << 20):
                self._tail = (self._tail + chunk)[-_TAIL_BYTES:]
                await asyncio.to_thread(self._append_chunk, chunk[:remaining_bytes])
                if (remaining_bytes := remaining_bytes - len(chunk)) < 0:
                    return StopReason(
                        format_limit_error(f"output limit of {self._limit_mb} MB", "taskOutputMb")
                    )
        except OSError as error:
            if not is_disk_full(error):
                raise
            return DISK_FULL
        finally:
            transport.close()
        return None

    def _append_chunk(self, chunk: bytes) -> None:
        with self._file.open("ab") as file:
            file.write(chunk)
