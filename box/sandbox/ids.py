"""Allocates the uids and gids that tasks run as. They need no passwd or group entries."""

import fcntl
import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from box.errors import CannotStart
from box.store.layout import RUNTIME_DIRECTORY

# Above the ids that directory services assign, and below 2**31, which some tools read as negative.
_FIRST_ID = 2_100_000_000
_RANGE_SIZE = 4096
_RANGE_COUNT = 256

LAYER_ID = _FIRST_ID - 1
"""Owns the files of every sealed workspace layer. It is stored on disk, so it never changes."""
MAX_GROUPS = 64


class IdRange:
    """A range of ids, locked against other service instances until this process exits."""

    def __init__(self) -> None:
        self.first_id = _FIRST_ID + _lock_free_range() * _RANGE_SIZE
        self.last_id = self.first_id + _RANGE_SIZE - 1
        self.group_ids = range(self.first_id, self.first_id + MAX_GROUPS)
        """Mapped to the owner's groups, so that a task has no real gid."""
        self._free_uids = deque(range(self.group_ids.stop, self.last_id + 1))

    @contextmanager
    def lease_uid(self) -> Iterator[int]:
        uid = self._free_uids.popleft()
        try:
            yield uid
        finally:
            self._free_uids.append(uid)


def _lock_free_range() -> int:
    RUNTIME_DIRECTORY.mkdir(0o700, exist_ok=True)
    for index in range(_RANGE_COUNT):
        fd = os.open(RUNTIME_DIRECTORY / f"ids-{index}.lock", os.O_CREAT, 0o600)
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(fd)
        else:
            return index
    raise CannotStart("no_ids", f"{_RANGE_COUNT} boxes already run on this machine. Stop one.")
