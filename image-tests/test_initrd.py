"""The initrd's kernel modules and firmware, read without booting it."""

import re
from pathlib import Path

import pytest
from iso_contents import extract_initrd

REQUIRED_MODULES = {
    "SATA, NVMe and USB": "ahci ata_piix nvme sata_nv sd_mod sr_mod uas usb_storage xhci_pci",
    "SAS and RAID": """
        3w_sas aacraid arcmsr hpsa isci megaraid_sas mpi3mr mpt3sas mptsas mptspi mvsas pm80xx
        smartpqi sym53c8xx
    """,
    "Fibre Channel": "bfa fnic lpfc mptfc qla2xxx",
    "flash": "mmc_block rtsx_pci rtsx_pci_sdmmc rtsx_usb_sdmmc sdhci_acpi sdhci_pci ufshcd_pci",
    "hypervisors": """
        hv_storvsc hyperv_keyboard pci_hyperv virtio_blk virtio_input virtio_scsi vmw_pvscsi
        xen_blkfront
    """,
    "buses": """
        i2c_designware_platform idma64 intel_lpss_pci pinctrl_alderlake
        pinctrl_meteorlake pinctrl_tigerlake spi_pxa2xx_platform vmd
    """,
    "keyboards": """
        applespi atkbd cros_ec_keyb cros_ec_lpcs hid_apple hid_asus hid_generic hid_ite
        hid_multitouch i2c_hid_acpi surface_aggregator_registry surface_hid surface_kbd usbhid
    """,
}


@pytest.fixture(scope="module")
def initrd(debug_iso, tmp_path_factory):
    return extract_initrd(debug_iso, tmp_path_factory.mktemp("initrd"))


@pytest.fixture(scope="module")
def modules_directory(initrd):
    [directory] = initrd.glob("usr/lib/modules/*")
    return directory


def get_module_name(path):
    return Path(path).name.partition(".")[0].replace("-", "_")


@pytest.mark.parametrize("device_class", REQUIRED_MODULES)
def test_required_drivers_are_included_or_built_in(modules_directory, device_class):
    built_in = (modules_directory / "modules.builtin").read_text().split()
    available = set(map(get_module_name, [*modules_directory.rglob("*.ko*"), *built_in]))
    assert set(REQUIRED_MODULES[device_class].split()) - available == set()


def test_network_graphics_sound_and_media_drivers_are_excluded(modules_directory):
    """A broad pattern could add them as dependencies, and every boot unpacks the whole initrd."""
    paths = (str(path.relative_to(modules_directory)) for path in modules_directory.rglob("*.ko*"))
    # i2c-hid depends on the DRM core, which is not in a subdirectory.
    excluded = re.compile("kernel/(sound|drivers/(gpu/drm/[^/]+|infiniband|media|net))/")
    assert list(filter(excluded.match, paths)) == []


@pytest.mark.parametrize("name", ["isci/isci_firmware.bin", "ql2500_fw.bin", "ctfw-*.bin"])
def test_storage_controller_firmware_is_included(initrd, name):
    assert any(initrd.glob(f"usr/lib/firmware/{name}"))


def test_uki_size_is_bounded(initrd):
    assert (initrd.parent / "uki.efi").stat().st_size <= 72_000_000
