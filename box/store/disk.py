"""The data partition's status, which the image records at boot."""

from pathlib import Path

from box.models.disk import Disk
from box.store.files import read_model

DISK_FILE = Path("/run/gurtos/disk.json")


class _DiskRecord(Disk):
    supported: bool = True


def read_disk() -> Disk:
    """Read `DISK_FILE`, which exists only on GurtOS. Blocks."""
    record = read_model(DISK_FILE, _DiskRecord)
    return Disk(**dict(record)) if record else Disk(supported=False)
