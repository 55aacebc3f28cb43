"""Disk selection, from lsblk output and input on real pseudoterminals."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pexpect.fdpexpect import fdspawn

from appliance.console import Console
from appliance.errors import ApplianceError
from appliance.installer.disk_selection import select_disk_from_seed, select_disk_interactively
from appliance.installer.disks import LSBLK_COLUMNS, parse_disks
from appliance.installer.layout import get_required_bytes
from appliance.installer.seed import Seed

REQUIRED_BYTES = get_required_bytes(Path(__file__).parents[2] / "mkosi.extra/usr/lib/repart.d")


def create_device(name, *children, **columns):
    defaults = {"path": f"/dev/{name}", "type": "disk", "size": 500 * 10**9, "ro": False}
    return (
        dict.fromkeys(LSBLK_COLUMNS.lower().split(","))
        | defaults
        | columns
        | {"children": children}
    )


DEVICES = [
    create_device("loop0", type="loop"),
    create_device("sr0", type="rom"),
    create_device("xa", create_device("xa4", create_device("usr", mountpoint="/usr"))),
    create_device("xb", size=REQUIRED_BYTES - 1),
    create_device("xc", ro=True),
    create_device("xd", size=0),
    create_device(
        "xe", create_device("xe1", fstype="ntfs", label="Photos"), model="Big\x1b[2J disk "
    ),
    create_device("xf", size=REQUIRED_BYTES),
    create_device("xg", create_device("xg1", partlabel="gurtos-esp", fstype="vfat")),
    create_device("xh"),
]
MISSING_MODULES = {Path("/dev/xh"): ["nd_pmem", "nfit"]}
DISKS = parse_disks(
    json.dumps({"blockdevices": DEVICES}),
    REQUIRED_BYTES,
    lambda disk: MISSING_MODULES.get(disk, []),
)


def test_required_size_fits_a_16_gb_disk():
    assert 15 * 10**9 < REQUIRED_BYTES < 15.5 * 10**9


@pytest.mark.parametrize("name", ["xf", "/dev/xf", "link"])
def test_seed_accepts_name_path_or_symlink(tmp_path, name):
    (tmp_path / "link").symlink_to("/dev/xf")
    seed = Seed(disk=name.replace("link", str(tmp_path / "link")))
    assert select_disk_from_seed(seed, DISKS).path == Path("/dev/xf")


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("xa", "holds this installer"),
        ("xb", "is too small: GurtOS needs 15.2 GB"),
        ("xc", "is read-only"),
        ("xg", "already holds GurtOS"),
        ("xh", "cannot boot GurtOS: the initrd has no driver nd_pmem, nfit"),
        *((name, "There is no disk") for name in ("xd", "xe1", "loop0", "sr0", "nvme9n9", "x\0f")),
    ],
)
def test_seed_rejects_unusable_disk(name, reason):
    with pytest.raises(ApplianceError, match=reason):
        select_disk_from_seed(Seed(disk=name), DISKS)


def run_dialog(*responses, pending_input=""):
    """Send `responses` on the serial terminal. Return the selection and the screen's output."""
    (screen, screen_end), (serial, serial_end) = os.openpty(), os.openpty()
    serial_terminal, screen_terminal = fdspawn(serial, timeout=120), fdspawn(screen, timeout=120)
    if pending_input:
        serial_terminal.sendline(pending_input)
        serial_terminal.expect_exact(pending_input)
    with ThreadPoolExecutor() as pool:
        selection = pool.submit(select_disk_interactively, Console([screen_end, serial_end]), DISKS)
        try:
            for response in responses:
                serial_terminal.expect("Enter to [a-z ]+: ")
                serial_terminal.sendline(response)
            screen_terminal.expect_exact("Install on which disk")
            return selection.result(timeout=120), screen_terminal.before.decode()
        finally:
            for end in (screen, serial, screen_end, serial_end):
                os.close(end)


def test_only_usable_disks_are_numbered_with_their_contents():
    _, output = run_dialog("")
    assert [line.strip() for line in output.splitlines() if ") " in line] == [
        "1) /dev/xe  Big?[2J disk  500.0 GB  ntfs 'Photos'",
        "2) /dev/xf  Disk  15.2 GB  no filesystem found",
        "3) /dev/xg  Disk  500.0 GB  GurtOS and its data",
    ]
    assert "/dev/xa holds this installer" in output
    assert "/dev/xh cannot boot GurtOS: the initrd has no driver nd_pmem, nfit." in output


@pytest.mark.parametrize("responses", [("2", "erase"), (" 2 ", "ERASE "), ("/dev/xf", "Erase")])
def test_confirmed_selection_returns_disk(responses):
    assert run_dialog(*responses)[0].path == Path("/dev/xf")


@pytest.mark.parametrize("response", ["", "y", "yes", "2", "do not erase"])
def test_only_erase_confirms_selection(response):
    assert run_dialog("2", response)[0] is None


def test_input_before_prompt_is_discarded():
    assert run_dialog("", pending_input="1")[0] is None


@pytest.mark.parametrize(
    ("response", "reason"), [("xa", "this installer"), ("xh", "no driver"), ("4", "no disk '4'")]
)
def test_interactive_selection_rejects_unlisted_disk(response, reason):
    with pytest.raises(ApplianceError, match=reason):
        run_dialog(response)
