"""Installation on disks whose drivers the initrd does and does not contain."""

import re

import pytest
from test_installer import CONFIRM_PROMPT, DISK_PROMPT, get_written_drives

from appliance.installer.seed import CREDENTIAL
from tools.commands import run
from tools.guest import boot_guest, install_seeded
from tools.qemu import MachineConfig, create_machine, run_machine

pytestmark = pytest.mark.slow

# OVMF has no driver for the SAS controller, and QEMU has no option ROM for it. The firmware
# therefore reads the same disk through virtio, and the kernel is forbidden to load that driver.
FIRMWARE_ONLY_DISK = [
    (
        "-drive",
        "if=none,id=firmware-only,format=qcow2,readonly=on,file=disk.qcow2,file.locking=off",
    ),
    ("-device", "virtio-blk-pci,drive=firmware-only,bootindex=0"),
    ("-smbios", "type=11,value=io.systemd.stub.kernel-cmdline-extra=module_blacklist=virtio_blk"),
]
NVDIMM_SIZE = "16G"
NVDIMM = [
    ("-machine", "nvdimm=on"),
    ("-m", "2G,slots=1,maxmem=20G"),
    ("-object", f"memory-backend-file,id=pmem,share=on,mem-path=pmem.raw,size={NVDIMM_SIZE}"),
    ("-device", "nvdimm,memdev=pmem"),
]


def test_system_installed_on_a_sas_controller_boots(debug_iso, tmp_path):
    create_machine(tmp_path, secure_boot="off")
    installer = MachineConfig(iso=debug_iso, disk_bus="sas", tpm=False)
    install_seeded(tmp_path, installer, "DISK=sda\nENCRYPTION=none")
    setup = MachineConfig(disk_bus="sas", tpm=False, extra_options=FIRMWARE_ONLY_DISK)
    with boot_guest(tmp_path, setup) as guest:
        assert run(
            guest.build_ssh_command("lsblk --nodeps --noheadings --output NAME")
        ).split() == ["sda"]
        assert run(guest.build_ssh_command("findmnt --noheadings --output SOURCE /")).startswith(
            "/dev/sda"
        )
        assert 'DRIVERS=="mptsas"' in run(
            guest.build_ssh_command("udevadm info --attribute-walk /dev/sda")
        )
        assert (
            run(guest.build_ssh_command("systemctl is-system-running || true")).strip() == "running"
        )


def test_disk_without_an_initrd_driver_is_rejected_before_any_write(debug_iso, tmp_path):
    create_machine(tmp_path, secure_boot="off")
    seed = {CREDENTIAL: "DISK=pmem0\nENCRYPTION=none"}
    setup = MachineConfig(
        iso=debug_iso, disk_bus="nvme", tpm=False, credentials=seed, extra_options=NVDIMM
    )
    error = "Not installed: /dev/pmem0 cannot boot GurtOS: the initrd has no driver "
    with run_machine(tmp_path, setup) as machine:
        machine.wait_for_console(f"{DISK_PROMPT}|GurtOS is installed")
        assert re.search(f"{error}.*nd_pmem.*nfit", machine.console)
        assert re.findall(r"\d\) (/dev/\w+)", machine.console) == ["/dev/nvme0n1"]
        machine.answer_prompt("pmem0", f"{DISK_PROMPT}|{CONFIRM_PROMPT}")
        assert machine.console.count(error) == 2
        assert get_written_drives(machine) == set()
    with (tmp_path / "pmem.raw").open("rb") as nvdimm:
        # An installation writes the partition table here.
        assert not any(nvdimm.read(1 << 20))
