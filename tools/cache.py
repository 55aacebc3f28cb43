"""A cache of directories that are keyed by their inputs and shared by all checkouts."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("GURTOS_CACHE", "/var/cache/gurtos")).resolve()


def compute_digest(*inputs: str | Path) -> str:
    """Hash strings and file contents. The result does not depend on the checkout's path."""
    parts = [item.read_bytes() if isinstance(item, Path) else item.encode() for item in inputs]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


@contextmanager
def acquire_lock(name: str) -> Iterator[None]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def get_or_create(name: str, key: str, populate: Callable[[Path], None]) -> Path:
    """Return the directory for `key`. If it is missing, create it atomically with `populate`."""
    directory = CACHE / f"{name}-{key}"
    with acquire_lock(name):
        if not directory.exists():
            staging = CACHE / f"{name}.partial"
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
            populate(staging)
            staging.rename(directory)
    return directory
