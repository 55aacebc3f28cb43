"""`box backup`, `box restore` and `box reset`."""

import pytest

from tests.backup.helpers import PASSPHRASE, start_box
from tests.support.image_disk import write_disk_status


@pytest.mark.slow
def test_remote_restore_updates_the_pinned_certificate(own_cli, make_box, scratch_directory):
    source_box, file = start_box(make_box), scratch_directory / "box.gurtos-backup"
    task = source_box.complete_task("echo a > a")
    terminal = own_cli.spawn_terminal("backup", file, BOX_HOME=str(source_box.home))
    terminal.expect_output("/home is not saved")
    terminal.answer_prompt("Passphrase", PASSPHRASE)
    terminal.answer_prompt("Again", PASSPHRASE)
    assert PASSPHRASE not in terminal.expect_exit()
    assert file.stat().st_mode & 0o777 == 0o600
    assert "already exists" in own_cli("backup", str(file), exit_code=2).err

    code, address = own_cli.run_json("pair", "--owner"), f"127.0.0.1:{own_cli.box.port}"
    own_cli("connect", address, "--fingerprint", code["fingerprint"], stdin=code["code"].encode())
    own_cli("vault", "set", "A", stdin=b"b")
    (scratch_directory / "saved").write_bytes(f"\ufeff{PASSPHRASE}\r\n".encode())
    restore_arguments = (
        "restore",
        str(file),
        "--passphrase-file",
        str(scratch_directory / "saved"),
    )
    assert "passphrase is wrong" in own_cli("restore", str(file), stdin=b"no", exit_code=2).err
    assert "--replace" in own_cli(*restore_arguments, exit_code=2).err
    terminal = own_cli.spawn_terminal(*restore_arguments, BOX_HOME="")
    terminal.expect_output("erases this box's keys")
    terminal.answer_prompt("restore?", "y")
    assert "Restored" in terminal.expect_exit()
    assert own_cli.box.get("/api/tls")["fingerprint"] != code["fingerprint"]
    assert own_cli.run_json("undo", task, "--yes", BOX_HOME="")["state"] == "undone"


def test_reset_requires_the_image_and_the_name_and_reports_failure(own_cli):
    own_cli.box.update_settings(name="Mum's box")
    assert "no factory reset" in own_cli("reset", exit_code=1).err
    assert "Disk" not in own_cli("status").out
    with write_disk_status("tpm", secure_boot=True):
        assert "(TPM) unlocks it" in own_cli("status").out
        expected = {"supported": True, "encryption": "tpm", "secureBoot": True, "warning": None}
        assert own_cli.box.get("/api/disk") == expected
    with write_disk_status("none"):
        assert "Not encrypted" in own_cli("status").out
        assert "--confirm" in own_cli("reset", exit_code=2).err
        assert "Nothing was erased" in own_cli("reset", "--confirm", "yes", exit_code=2).err
        # No systemd can be reached from the tests' own /run.
        terminal = own_cli.spawn_terminal("reset")
        terminal.expect_output("all of /home", "/home is not saved", "new identity")
        terminal.answer_prompt("erase the box", " mum\u2019s Box")
        assert "could not begin. systemctl:" in terminal.expect_exit(1)
    resets = [e["type"] for e in own_cli.box.get("/api/log") if e["type"].startswith("reset")]
    assert resets == ["reset.asked", "reset.failed"]
