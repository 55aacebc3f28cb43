"""Updates where the box does not run on GurtOS. image-tests/ covers the rest."""

import pytest

from box import __version__


def test_status_reports_updates_as_unsupported(box):
    update = box.get("/api/update")
    assert (update["supported"], update["running"]) == (False, __version__)
    assert b"does not run on GurtOS" in box.call("GET", "/settings/updates").body
    assert "does not run on GurtOS" in box.run_command("update").stdout


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        *(("POST", "", {"action": action}) for action in ("check", "apply", "rollback", "restart")),
        ("PUT", "/file", {}),
        ("PUT", "/feed", {"feed": None}),
    ],
)
def test_update_actions_are_rejected(box, method, path, body):
    response = box.call(method, f"/api/update{path}", body)
    assert (response.status, response.json["code"]) == (409, "not_gurtos")
