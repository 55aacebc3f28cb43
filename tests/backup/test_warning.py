"""The restore warning names all that a restore erases."""

import pytest

from box.client import Refused
from tests.backup.helpers import PASSPHRASE, create_backup, create_client, restore_backup


def test_warning_names_each_kind_of_data(dedicated_box, directory):
    backup = create_backup(dedicated_box)

    def get_preview():
        return create_client(dedicated_box).backups.preview(PASSPHRASE, backup, len(backup))

    dedicated_box.update_settings(name="A setting alone needs no `replace`")
    assert get_preview().erases == []
    dedicated_box.call("PUT", "/api/workspaces/home/file", b"scan", path="scan.pdf").expect_ok()
    assert get_preview().erases == ["tasks", "uploaded files"]
    dedicated_box.complete_task("echo a > a")
    dedicated_box.complete_task("echo b > b", folder=directory)
    dedicated_box.call("PUT", "/api/vault/KEY", {"value": "secret"}).expect_ok()

    warning = get_preview().warning
    assert warning.startswith(
        "Restoring erases this box's tasks, changes that await review, uploaded files, "
        "workspace files and keys."
    )
    for replaced in ("log", "settings", "paired devices", "webhook", "apps", "certificate"):
        assert replaced in warning
    with pytest.raises(Refused) as raised:
        restore_backup(dedicated_box, backup, replace=False)
    assert raised.value.error.startswith(warning)
