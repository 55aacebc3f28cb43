"""Driver lookup on a sysfs tree. image-tests/test_storage_drivers.py covers the real kernel's."""

import os
from pathlib import Path

import pytest

from appliance.errors import ApplianceError
from appliance.installer.drivers import find_missing_modules, read_initrd_modules

BRIDGE = "pci0000:00/0000:00:1c.0"
CONTROLLER = f"{BRIDGE}/0000:01:00.0"
SCSI_DEVICE = f"{CONTROLLER}/host0/target0:0:0/0:0:0:0"


def create_link(link, target):
    target.mkdir(parents=True, exist_ok=True)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(os.path.relpath(target, link.parent))


def bind_driver(sysfs, device, driver_name, module_name=None, *, is_loadable=True):
    driver = sysfs / "bus/any/drivers" / driver_name
    create_link(sysfs / "devices" / device / "driver", driver)
    if module_name:
        create_link(driver / "module", sysfs / "module" / module_name)
        if is_loadable:
            (driver / "module/initstate").write_text("live\n")


def add_disk(sysfs, name, parent):
    disk = sysfs / "devices" / parent / "block" / name
    create_link(sysfs / "block" / name, disk)
    create_link(disk / "device", sysfs / "devices" / parent)


@pytest.mark.parametrize(
    ("initrd_modules", "expected"),
    [
        ({"vmd", "mptsas", "sd_mod"}, []),
        ({"vmd", "mptsas"}, ["sd_mod"]),
        ({"vmd", "sd_mod"}, ["mptsas"]),
        ({"sd_mod"}, ["mptsas", "vmd"]),
    ],
)
def test_every_ancestor_driver_is_required(tmp_path, initrd_modules, expected):
    bind_driver(tmp_path, BRIDGE, "vmd", "vmd")
    bind_driver(tmp_path, CONTROLLER, "mptsas", "mptsas")
    bind_driver(tmp_path, SCSI_DEVICE, "sd", "sd_mod")
    bind_driver(tmp_path, f"{BRIDGE}/0000:01:00.1", "e1000e", "e1000e")
    add_disk(tmp_path, "sda", SCSI_DEVICE)
    assert find_missing_modules(Path("/dev/sda"), initrd_modules, tmp_path) == expected


def test_built_in_drivers_are_not_required(tmp_path):
    bind_driver(tmp_path, BRIDGE, "pcieport")
    bind_driver(tmp_path, CONTROLLER, "virtio-pci", "virtio_pci", is_loadable=False)
    add_disk(tmp_path, "vda", CONTROLLER)
    assert find_missing_modules(Path("/dev/vda"), set(), tmp_path) == []


def test_multipath_nvme_requires_the_drivers_of_its_controller(tmp_path):
    subsystem = "virtual/nvme-subsystem/nvme-subsys0"
    bind_driver(tmp_path, BRIDGE, "vmd", "vmd")
    bind_driver(tmp_path, CONTROLLER, "nvme", "nvme")
    devices = tmp_path / "devices"
    create_link(devices / subsystem / "nvme0", devices / CONTROLLER / "nvme/nvme0")
    add_disk(tmp_path, "nvme0n1", subsystem)
    assert find_missing_modules(Path("/dev/nvme0n1"), {"nvme"}, tmp_path) == ["vmd"]


def test_device_node_in_a_subdirectory_is_found(tmp_path):
    bind_driver(tmp_path, CONTROLLER, "cciss", "cciss")
    add_disk(tmp_path, "cciss!c0d0", CONTROLLER)
    assert find_missing_modules(Path("/dev/cciss/c0d0"), set(), tmp_path) == ["cciss"]


def test_module_paths_are_converted_to_sysfs_names(tmp_path):
    (list_file := tmp_path / "modules").write_text(
        "/usr/lib/modules/6.12.1/kernel/drivers/ufs/host/ufshcd-pci.ko.xz\n"
        "/usr/lib/modules/6.12.1/kernel/drivers/scsi/sd_mod.ko\n"
    )
    assert read_initrd_modules(list_file) == {"ufshcd_pci", "sd_mod"}


def test_missing_module_list_is_an_error(tmp_path):
    with pytest.raises(ApplianceError, match=r"module list .*/absent: No such file"):
        read_initrd_modules(tmp_path / "absent")
