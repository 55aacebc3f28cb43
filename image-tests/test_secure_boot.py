"""An altered system does not run. test_installer.py enrols the key, as an owner would."""

import shlex

import pytest

from tools.guest import KEY_PROMPT
from tools.qemu import MachineConfig, run_machine

# A compressed driver is stored as it is, so its bytes can be found in the slot.
ALTER_DRIVER = """
import mmap, os, sys
driver = open(sys.argv[1], "rb").read()
with open("/dev/vda3", "r+b") as slot, mmap.mmap(slot.fileno(), 600 << 20) as image:
    image[image.find(driver[len(driver) // 2 :][:32])] ^= 1
    image.flush()
"""


def test_system_boots_through_shim_with_kernel_lockdown(box):
    disk = box.call_api("GET", "/disk")
    assert (disk["encryption"], disk["secureBoot"]) == ("tpm", True)
    assert "[integrity]" in box.run_shell("cat /sys/kernel/security/lockdown")
    assert box.host.file("/sys/firmware/efi/mok-variables/MokListRT").size > 0


@pytest.mark.parametrize("program", ["EFI/BOOT/grubx64.efi", "EFI/Linux/*.efi"])
def test_an_altered_boot_file_does_not_run(box, program):
    box.run_shell(f"printf altered | dd of=$(ls /boot/{program}) bs=1 seek=8192 conv=notrunc; sync")
    box.close()
    with run_machine(box.directory, MachineConfig()) as machine:
        machine.wait_for_console(f"(?i)security violation|access denied|{KEY_PROMPT}|gurt-")
        assert KEY_PROMPT not in machine.console
        assert "gurt-" not in machine.console


@pytest.mark.slow
def test_an_altered_driver_in_usr_does_not_load(box):
    box.run_shell(
        shlex.join(["python3", "-c", ALTER_DRIVER, box.run_shell("modinfo --filename ax25")])
    )
    box.run_shell("echo 3 >/proc/sys/vm/drop_caches")
    assert box.host.run("modprobe ax25").failed
    assert "is corrupted" in box.run_shell("dmesg | grep verity")
