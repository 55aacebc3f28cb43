"""Unlocking of the encrypted data partition."""

import json
import mmap
import secrets
import shlex

import pytest
from installed_box import InstalledBox

from tools.commands import run
from tools.firmware import reset_firmware
from tools.guest import KEY_PROMPT, RECOVERY_KEY, STATUS_SCREEN
from tools.qemu import MachineConfig, run_machine

DATA = "/dev/vda6"
# Without the token plugin, it prints the TPM's error.
UNSEAL = (
    "SYSTEMD_CRYPTSETUP_USE_TOKEN_MODULE=0 "
    f"systemd-cryptsetup attach tried {DATA} - tpm2-device=auto,headless"
)
SEALED = "systemctl show --value -p ActiveState gurtos-encryption | grep -qx inactive"
# Recomputes the header checksums, as the LUKS2 specification defines them.
CHANGE_THE_CIPHER = f"""
import hashlib
with open({DATA!r}, "r+b") as disk:
    for start in (0, 16384):
        disk.seek(start)
        header = bytearray(disk.read(16384))
        cipher = header.index(b'"aes-xts-plain64"', header.index(b'"segments"'))
        header[cipher : cipher + 17] = b'"aes-xts-plain"  '
        header[448:512] = bytes(64)
        header[448:480] = hashlib.sha256(header).digest()
        disk.seek(start)
        disk.write(header)
"""


def list_sealed_pcrs(box):
    tokens = json.loads(box.run_shell(f"cryptsetup luksDump --dump-json-metadata {DATA}"))["tokens"]
    return [token["tpm2-pcrs"] for token in tokens.values() if token["type"] == "systemd-tpm2"]


def prompts_for_key(directory, setup):
    with run_machine(directory, setup) as machine:
        machine.wait_for_console(f"{KEY_PROMPT}|{STATUS_SCREEN}")
        return KEY_PROMPT in machine.console


def test_vault_and_home_data_is_encrypted_on_the_raw_disk(box):
    in_vault, in_home, on_esp = (secrets.token_hex() for _ in range(3))
    box.call_api("PUT", "/vault/SOME_KEY", {"value": in_vault})
    box.run_shell(f"echo {in_home} >/home/letter; echo {on_esp} >/boot/plain; sync")
    box.close()
    with (
        (box.directory / "disk.qcow2").open("rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as disk,
    ):
        found = [text for text in (in_vault, in_home, on_esp) if disk.find(text.encode()) >= 0]
    assert found == [on_esp]


def test_first_boot_reseals_the_key_and_then_blocks_tpm_unsealing(box):
    assert list_sealed_pcrs(box) == [[2, 4, 7, 12, 13, 15]]
    assert "current system state" in box.host.run(UNSEAL).stderr


@pytest.mark.slow
def test_live_iso_cannot_unlock_the_data_partition(box, debug_iso):
    box.close()
    unit = f"[Service]\nExecStart=sh -c '({UNSEAL}; echo Unsealing gave $?) >/dev/ttyS0 2>&1'"
    credentials = {
        "systemd.extra-unit.attempt.service": unit,
        "systemd.unit-dropin.gurtos-installer.target": "[Unit]\nWants=attempt.service",
    }
    with run_machine(
        box.directory, MachineConfig(iso=debug_iso, credentials=credentials)
    ) as machine:
        machine.wait_for_console(r"Unsealing gave \d")
        assert "current system state" in machine.console
        assert "Unsealing gave 0" not in machine.console


@pytest.mark.slow
def test_recovery_key_unlocks_on_another_machine_and_enrolls_its_tpm(box, tmp_path):
    box.run_shell("echo Dear >/home/letter; sync")
    box.close()
    key = (box.directory / RECOVERY_KEY).read_text()
    files = [box.directory / "disk.qcow2", *box.directory.glob("ssh_key*")]
    run(["cp", "--sparse=always", *files, tmp_path])
    reset_firmware(tmp_path, "off")
    with InstalledBox(
        tmp_path, MachineConfig(), keys=["wrong", key.upper().replace("-", "")]
    ) as moved:
        assert moved.run_shell("cat /home/letter") == "Dear"
        moved.wait_for_command(SEALED)
        assert len(list_sealed_pcrs(moved)) == 1
        assert moved.call_api("GET", "/disk")["secureBoot"] is False

        # With Secure Boot off, systemd would take options from this variable.
        variable = "/sys/firmware/efi/efivars/SystemdOptions-8cf2644b-4b0b-428f-9387-6d876050dc67"
        options = "systemd.debug_shell systemd.mask=box.service"
        value = b"\7\0\0\0" + f"{options}\0".encode("utf-16-le")
        moved.run_shell(shlex.join(["python3", "-c", f"open({variable!r}, 'wb').write({value!r})"]))
        moved.reboot()
        assert moved.call_api("GET", "/disk")["encryption"] == "tpm"
        assert moved.host.run("systemctl is-active debug-shell").failed

        # It boots, because signatures are not checked, but its measurements differ.
        moved.run_shell("sed -i s/panic=10/panic=11/ /boot/EFI/Linux/*.efi; sync")
    assert prompts_for_key(tmp_path, MachineConfig())


@pytest.mark.slow
def test_missing_tpm_prompts_for_the_key_and_disables_automatic_restart(box):
    box.cut_power_and_boot(tpm=False, keys=[(box.directory / RECOVERY_KEY).read_text()])
    box.wait_for_command(SEALED)
    assert box.call_api("GET", "/disk")["encryption"] == "passphrase"
    assert not box.call_api("GET", "/update")["restartsUnasked"]
    assert len(list_sealed_pcrs(box)) == 1


@pytest.mark.slow
def test_a_tpm_that_fails_every_command_does_not_hang_the_boot(box):
    box.close()
    with run_machine(box.directory, MachineConfig()) as machine:
        machine.wait_for_console("BdsDxe: starting")
        machine.break_tpm()
        machine.wait_for_console(f"{KEY_PROMPT}|{STATUS_SCREEN}")
        machine.answer_prompt((box.directory / RECOVERY_KEY).read_text(), "Pairing code")


@pytest.mark.slow
def test_no_code_from_the_disk_runs_while_the_tpm_can_unseal(box):
    """The TPM fails after the kernel has detected it, so the initrd cannot extend its PCR."""
    extend = "/usr/lib/systemd/systemd-pcrextend --pcr=23 --bank=sha256 test"
    pause = f"echo Found the TPM >/dev/ttyS0; while {extend}; do sleep 1; done"
    dropin = f"[Service]\nExecStartPre=env SYSTEMD_FORCE_MEASURE=1 sh -c '{pause}'"
    box.close()
    setup = MachineConfig(credentials={"systemd.unit-dropin.gurtos-data.service": dropin})
    with run_machine(box.directory, setup) as machine:
        machine.wait_for_console("Found the TPM")
        machine.break_tpm()
        machine.wait_for_console(f"TPM has stopped answering|{KEY_PROMPT}|{STATUS_SCREEN}")
        assert "TPM has stopped answering" in machine.console


@pytest.mark.slow
def test_untrusted_partitions_are_ignored(box):
    box.run_shell("mkswap /dev/vda4; mkfs.btrfs --force --quiet /dev/vda5")
    for number, kind in ((4, "swap"), (5, "home")):
        box.run_shell(f"sfdisk --no-reread --no-tell-kernel --part-type /dev/vda {number} {kind}")
    box.reboot()
    assert box.run_shell("swapon --noheadings") == ""
    assert (
        box.run_shell("findmnt --noheadings --output SOURCE --target /home") == "/dev/mapper/data"
    )


@pytest.mark.slow
def test_luks_header_with_a_different_cipher_is_rejected(box):
    box.run_shell(shlex.join(["python3", "-c", CHANGE_THE_CIPHER]) + "; sync")
    assert "aes-xts-plain\n" in box.run_shell(f"cryptsetup luksDump {DATA}")
    box.close()
    with run_machine(box.directory, MachineConfig()) as machine:
        machine.wait_for_console(f"LUKS header has been altered|{KEY_PROMPT}|{STATUS_SCREEN}")
        assert "LUKS header has been altered" in machine.console
