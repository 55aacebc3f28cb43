"""Writes the disk status file, which the image creates at boot, in the tests' private `/run`."""

import json
from contextlib import contextmanager

from box.store.disk import DISK_FILE


@contextmanager
def write_disk_status(encryption, secure_boot=False):
    DISK_FILE.parent.mkdir(exist_ok=True)
    DISK_FILE.write_text(json.dumps({"encryption": encryption, "secureBoot": secure_boot}))
    try:
        yield
    finally:
        DISK_FILE.unlink()
