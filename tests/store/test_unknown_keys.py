"""State that a newer version wrote survives a rollback, and the update after it."""

import json

from box.store.unknown_keys import merge_unknown_keys
from tests.api.callers import pair_device


def test_unknown_keys_are_preserved_on_disk_but_rejected_in_requests(dedicated_box):
    device = pair_device(dedicated_box)["device"]["id"]
    dedicated_box.stop()
    settings, devices = dedicated_box.home / "settings.json", dedicated_box.home / "devices.json"
    settings.write_text('{"name": "Attic", "theme": {"dark": true}}')
    devices.write_text(devices.read_text().replace('"owner"', '"colour":"red","owner"'))
    dedicated_box.start()
    assert "theme" not in dedicated_box.get("/api/settings")
    assert (
        "keeps but ignores: [&#39;theme"
        in dedicated_box.call("GET", "/settings/health").body.decode()
    )
    assert dedicated_box.call("PATCH", "/api/settings", {"theme": 1}).status == 400
    dedicated_box.update_settings(name="Shed")
    assert json.loads(settings.read_text()) == {"name": "Shed", "theme": {"dark": True}}
    dedicated_box.call("DELETE", f"/api/devices/{device}").expect_ok()
    pair_device(dedicated_box)
    stored = json.loads(devices.read_text())["devices"]
    assert [(entry.get("colour"), entry["revoked"]) for entry in stored] == [
        ("red", True),
        (None, False),
    ]


def test_merge_does_not_restore_removed_objects():
    stored = {"gone": {"at": 1, "new": 2}, "list": [{"id": 1, "new": 3}, {"id": 2, "new": 4}]}
    known = {"gone": {"at": 1}, "list": [{"id": 1}, {"id": 2}]}
    merged = merge_unknown_keys({"list": [{"id": 2}]}, stored, known)
    assert merged == {"list": [{"id": 2, "new": 4}]}
