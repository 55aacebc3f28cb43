"""Factory reset, and a restore after it."""

import mmap
import re
import secrets
from dataclasses import replace

import pytest
from installed_box import InstalledBox
from test_backup import create_backup, restore_and_undo

from tools.guest import RECOVERY_KEY, STATUS_SCREEN, install_seeded
from tools.qemu import MachineConfig, create_machine, run_machine

pytestmark = pytest.mark.slow

IDENTITY = (
    "hostname; cat /etc/machine-id; sha256sum /etc/box/identity.pub /var/lib/box/relay-ca.pem"
)
USE_TPM = "Press Enter to use the TPM"


def request_reset(box):
    offset = len(box.guest.machine.console)
    box.call_api("POST", "/reset", {"confirm": box.run_shell("hostname")})
    box.guest.machine.wait_for_console("The data is erased", after=offset)


def test_backup_restored_after_a_reset_can_undo_an_old_task(box, tmp_path):
    saved, identity = create_backup(box, tmp_path / "backup"), box.run_shell(IDENTITY)
    box.run_shell("echo Dear >/home/letter")
    request_reset(box)
    # Power off at this point, as for a new owner, who attaches a second disk.
    box.close()
    photos = box.directory / "photos.raw"
    photos.write_bytes(content := b"photo" * 1024**2)
    setup = MachineConfig(extra_disks=[photos.name])
    with run_machine(box.directory, replace(setup, exit_on_reboot=True)) as machine:
        machine.wait_for_console(f"{USE_TPM}|{STATUS_SCREEN}")
        assert "Erasing" not in machine.console
        machine.answer_prompt("", "Type saved")
        key = re.search(r"(\w{8}-){7}\w{8}", machine.console)[0]
        machine.answer_prompt("saved", "GurtOS is reset|Not set up")
        machine.wait_for_exit()

    box.cut_power_and_boot(extra_disks=setup.extra_disks)
    assert not set(box.run_shell(IDENTITY).splitlines()) & set(identity.splitlines())
    assert (box.run_shell("ls -A /home"), box.call_api("GET", "/tasks")) == ("", [])
    assert "BACKUP_MARKER" not in box.run_shell("cat /etc/box/vault.env")
    test_key_command = "printf %s | cryptsetup open --test-passphrase --key-file=- /dev/vda6"
    assert box.host.run(test_key_command, key).succeeded
    assert box.host.run(test_key_command, (box.directory / RECOVERY_KEY).read_text()).failed
    assert photos.read_bytes() == content
    restore_and_undo(box, saved)


def test_a_reset_overwrites_data_that_was_not_encrypted(debug_iso, tmp_path):
    def is_on_disk():
        with (
            (tmp_path / "disk.qcow2").open("rb") as file,
            mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as disk,
        ):
            return disk.find(marker.encode()) >= 0

    marker, setup = secrets.token_hex(), MachineConfig(tpm=False)
    create_machine(tmp_path, "16G", secure_boot="off")
    install_seeded(tmp_path, replace(setup, iso=debug_iso), "DISK=vda\nENCRYPTION=none")
    with InstalledBox(tmp_path, setup) as box:
        box.wait_for_command("test -e /run/gurtos/disk.json")
        assert box.call_api("GET", "/disk")["encryption"] == "none"
        box.run_shell(f"echo {marker} >/home/letter; sync")
        assert is_on_disk()
        request_reset(box)
        box.guest.machine.wait_for_console("Type passphrase or unencrypted")
    assert not is_on_disk()
