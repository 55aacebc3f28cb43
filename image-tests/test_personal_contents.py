"""The contents of Personal's release ISO, read without booting it."""

import pytest
import test_contents
from iso_contents import extract_usr

from firewall.inbound import build_inbound_rules
from tools.image import Image

pytestmark = pytest.mark.slow

ISO = Image("personal").iso
FIRMWARE_BY_VENDOR = {
    "Intel": ["iwlwifi-*", "i915/*", "xe/*", "intel/ibt-*", "intel/sof*/*"],
    "AMD": ["amdgpu/*", "radeon/*"],
    "NVIDIA": ["nvidia/*/gsp/*"],
    "Realtek": ["rtw88/*", "rtw89/*", "rtl_bt/*"],
    "MediaTek": ["mediatek/WIFI_*", "mediatek/BT_*"],
    "Atheros": ["ath10k/*", "ath11k/*", "ath12k/*", "qca/*"],
    "Broadcom": ["brcm/brcmfmac*", "brcm/*.hcd"],
    "Cirrus": ["cirrus/*"],
}


@pytest.fixture(scope="module")
def usr(tmp_path_factory):
    assert ISO.exists(), f"{ISO} is missing. `./just iso personal` builds it."
    return extract_usr(ISO, tmp_path_factory.mktemp("personal"))


def test_image_contains_no_secret(usr):
    test_contents.test_no_account_has_a_password(usr)
    test_contents.test_there_is_no_private_key(usr)


def test_no_inbound_port_is_open(usr):
    etc = usr / "share/factory/etc"
    assert not (usr / "sbin/sshd").exists()
    assert (etc / "nftables.conf").read_text() == build_inbound_rules(["personal"])
    assert not list(etc.glob("box/firewall.d/*"))


@pytest.mark.parametrize("vendor", FIRMWARE_BY_VENDOR)
def test_laptop_firmware_is_included(usr, vendor):
    assert [
        name for name in FIRMWARE_BY_VENDOR[vendor] if not any(usr.glob(f"lib/firmware/{name}"))
    ] == []


def test_every_excluded_intel_wifi_firmware_has_a_newer_version(usr):
    chips = ["9000-pu-b0-jf-b0", "9260-th-b0-jf-b0", "cc-a0", "ty-a0-gf-a0"]
    chips += [f"{mac}-{rf}-b0" for mac in ("Qu-b0", "Qu-c0", "QuZ-a0") for rf in ("hr", "jf")]
    chips += [f"so-a0-{rf}" for rf in ("gf-a0", "gf4-a0", "hr-b0", "jf-b0")]
    assert [chip for chip in chips if not any(usr.glob(f"lib/firmware/iwlwifi-{chip}-*"))] == []


@pytest.mark.parametrize("locale", ["ar_EG", "de_DE", "hi_IN", "ja_JP", "ko_KR", "pt_BR", "zh_CN"])
def test_locale_is_included(usr, locale):
    assert any(usr.glob(f"lib/locale/{locale}*/LC_TIME"))
    assert any(usr.glob(f"share/locale/{locale[:2]}*/LC_MESSAGES/gnome-shell.mo"))


def test_debian_branding_and_software_store_are_excluded(usr):
    assert not any((usr / "share/icons").rglob("*debian*"))
    assert [file.name for file in usr.glob("share/gnome-background-properties/*")] == ["gurtos.xml"]
    assert not {"gnome-software", "gnome-tour"} & {file.name for file in usr.glob("bin/*")}


def test_iso_size_is_bounded():
    assert ISO.stat().st_size <= 1_000_000_000
