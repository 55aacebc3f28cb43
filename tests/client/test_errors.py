import pytest

from box.client import ClientError, Refused, Unreachable, Unusable


@pytest.mark.parametrize(
    ("error", "is_certain"),
    [
        (Refused(409, "conflict", ""), True),
        (Refused(507, "disk_full", ""), True),
        (Unusable("bad_name", ""), True),
        (Unreachable("not_running", ""), True),
        (Refused(500, "internal", ""), False),
        (Unreachable("timeout", ""), False),
        (Unreachable("connection_lost", ""), False),
        (Unreachable("not_a_box", ""), False),
        (ClientError("unexpected", ""), False),
    ],
)
def test_nothing_changed_only_if_it_was_refused_or_never_sent(error, is_certain):
    assert error.changed_nothing == is_certain
