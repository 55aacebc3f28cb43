"""Reading exact byte counts from an iterable of chunks."""

from collections.abc import Iterable, Iterator

from box.errors import Invalid


class ChunkReader:
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._buffer = memoryview(b"")

    def iter_bytes(self, size: int) -> Iterator[memoryview]:
        while size:
            if self.at_eof():
                raise Invalid("cut_backup", "The backup is truncated. Copy or download it again.")
            part, self._buffer = self._buffer[:size], self._buffer[size:]
            size -= len(part)
            yield part

    def read(self, size: int) -> bytes:
        return b"".join(self.iter_bytes(size))

    def at_eof(self) -> bool:
        while not self._buffer:
            if (chunk := next(self._chunks, None)) is None:
                return True
            self._buffer = memoryview(chunk)
        return False
