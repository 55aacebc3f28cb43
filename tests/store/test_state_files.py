"""State files are private, and a damaged one is reported and preserved."""

import pytest

from tests.api.callers import pair_device

DAMAGE = {
    "state/devices.json": b'{"phones": []}',
    "state/settings.json": b'{"name": "Att',
    "state/setup.json": b"",
    "state/vault-meta.json": b"[]",
    "state/owner.json": b"\xff\0\0",
    "etc/tls.pem": b"-----BEGIN CERTIFICATE-----\n",
    "etc/tls-self-signed.pem": b"",
}


def write_state_files(box):
    return [
        box.call("PATCH", "/api/settings", {"name": "Attic"}),
        box.call("POST", "/api/setup/step", {"step": "name"}),
        box.call("PUT", "/api/vault/KEY", {"value": "x"}),
        box.call("PUT", "/api/owner", {"user": "guest"}),
    ]


def test_only_root_can_read_state_files(dedicated_box):
    pair_device(dedicated_box)
    assert {response.status for response in write_state_files(dedicated_box)} == {200}
    for name in ("devices", "settings", "setup", "vault-meta", "owner"):
        status = (dedicated_box.home / f"{name}.json").stat()
        assert (status.st_uid, status.st_mode & 0o777) == (0, 0o600), name


@pytest.mark.parametrize("name", DAMAGE)
def test_a_damaged_file_prevents_startup_and_is_preserved(make_box, name):
    box = make_box()
    file = box.home.parent / name
    file.parent.mkdir()
    file.touch(0o600)
    file.write_bytes(DAMAGE[name])
    with pytest.raises(RuntimeError, match=f"{file} is damaged"):
        box.start()
    assert file.read_bytes() == DAMAGE[name]


def test_a_world_readable_key_prevents_startup(dedicated_box):
    dedicated_box.stop()
    dedicated_box.vault.with_name("tls-self-signed.pem").chmod(0o644)
    with pytest.raises(RuntimeError, match=r"chmod 600 .*tls-self-signed\.pem"):
        dedicated_box.start()


def test_a_file_damaged_at_runtime_is_reported_and_not_overwritten(dedicated_box):
    file = dedicated_box.home / "settings.json"
    file.write_text('{"name": "Att')
    response = dedicated_box.call("PATCH", "/api/settings", {"taskSeconds": 5})
    assert (response.status, str(file) in response.json["error"]) == (409, True)
    assert file.read_text() == '{"name": "Att'
    file.write_text('{"name": "Attic"}')
    assert dedicated_box.call("PATCH", "/api/settings", {"taskSeconds": 5}).json["name"] == "Attic"
