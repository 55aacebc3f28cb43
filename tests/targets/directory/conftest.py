import pytest

from tests.support.disks import VOLUME_KINDS, create_volume


@pytest.fixture(scope="module", params=VOLUME_KINDS)
def volume(request):
    with create_volume(request.param) as volume:
        yield volume


@pytest.fixture(scope="module")
def btrfs():
    with create_volume("btrfs") as storage:
        yield storage
