"""The installer on real boots. tests/appliance covers each of its errors."""

import mmap
import re
import secrets
import shutil
from dataclasses import replace

import pytest
from iso_contents import extract_usr
from network_box import CODE, NetworkBox

from appliance.encryption.recovery import generate_recovery_key
from appliance.installer.seed import CREDENTIAL, Seed
from tools.commands import run
from tools.guest import API_PORT, find_free_port
from tools.qemu import MachineConfig, create_machine, run_machine
from tools.seed import write_volume

DISK_PROMPT = "Install on which disk"
CONFIRM_PROMPT = "Type erase to go on"


def get_written_drives(machine):
    """Return the drives that the guest has written to or discarded from in this run."""
    return {
        drive["device"]
        for drive in machine.send_qmp("query-blockstats")
        if drive["stats"]["wr_operations"] or drive["stats"]["unmap_operations"]
    } - {"pflash1", "iso"}


def enrol_the_boot_key(machine):
    """Enrol the key in shim's key manager, following docs/install.md."""
    for prompt, keys in [
        ("Verification failed", ["ret"]),
        ("Press any key to perform MOK management", ["spc"]),
        ("Enroll key from disk", ["down", "ret"]),
        ("GURTOS-BOOT", ["ret"]),
        ("GurtOS.cer", ["ret"]),
        ("View key 0", ["down", "ret"]),
        ("Enroll the key", ["down", "ret"]),
        ("Reboot", ["ret"]),
    ]:
        machine.wait_for_console(prompt)
        for key in keys:
            machine.press_keys(key)


@pytest.mark.slow
def test_interactive_install_from_usb_and_boot_with_it_attached(release_iso, tmp_path):
    create_machine(tmp_path, disk_size="16000000000", secure_boot="microsoft")
    run(["truncate", "--size=8G", tmp_path / "small.raw"])
    run(["truncate", "--size=20G", tmp_path / "photos.raw"])
    run(["mkfs.ext4", "-L", "photos", "-E", "lazy_journal_init", tmp_path / "photos.raw"])
    devices = {"iso": release_iso, "iso_on_usb": True, "extra_disks": ["small.raw", "photos.raw"]}

    with run_machine(tmp_path, MachineConfig(**devices, exit_on_reboot=True)) as machine:
        enrol_the_boot_key(machine)
        machine.wait_for_exit()

    with run_machine(tmp_path, MachineConfig(**devices, exit_on_reboot=True)) as machine:
        machine.wait_for_console(DISK_PROMPT)
        assert re.findall(r"\d\) (/dev/\w+)", machine.console) == ["/dev/vda", "/dev/vdc"]
        assert "21.5 GB  ext4 'photos'" in machine.console
        assert "/dev/vdb is too small" in machine.console
        assert "/dev/sda holds this installer" in machine.console
        machine.answer_prompt("2", CONFIRM_PROMPT)
        machine.answer_prompt("yes", DISK_PROMPT)
        machine.answer_prompt("1", CONFIRM_PROMPT)
        machine.answer_prompt("erase", "Press Enter to use the TPM")
        machine.answer_prompt("", "Type saved")
        key = re.search(r"(\w{8}-){7}\w{8}", machine.console)[0]
        assert get_written_drives(machine) == set()
        machine.answer_prompt("saved", f"Press Enter to restart|{DISK_PROMPT}")
        assert "GurtOS is installed on /dev/vda" in machine.console
        assert get_written_drives(machine) == {"disk"}
        machine.type_line("")
        machine.wait_for_exit()

    port = find_free_port(API_PORT)
    with run_machine(
        tmp_path, MachineConfig(**devices, ports={API_PORT: port}, boot_iso=False)
    ) as machine:
        machine.wait_for_console(f"{CODE}|{DISK_PROMPT}")
        machine.wait_for_console("Portal  https://10.0.2.15:7700")
        assert get_written_drives(machine) == {"disk"}
        assert "login:" not in machine.console
        box = NetworkBox(machine, port)
        assert box.call_api("/health")["id"] == re.search("gurt-[0-9a-f]{6}", machine.console)[0]
        assert box.call_api("/tasks")["code"] == "unauthenticated"
        assert box.read_console_fingerprint() == box.fetch_tls_fingerprint()
        lost_device_id = box.pair_with_code_on_screen()
        task = "/tasks/" + box.call_api("/tasks", {"worker": "script", "prompt": "id >id"})["id"]
        machine.wait_for_condition("the task ended", lambda: box.call_api(task)["endedAt"])
        assert box.call_api(task)["state"] == "done"
        assert box.call_api(f"{task}/diff")["changes"] == [{"path": "id", "change": "added"}]

        # Once claimed, it shows a code only to someone who has the recovery key.
        machine.wait_for_console("Press Enter to pair")
        machine.answer_prompt("", "type the recovery key")
        machine.answer_prompt(
            generate_recovery_key(), "not this box's recovery key.*\\s+.*type the recovery key"
        )
        machine.answer_prompt(key, CODE)
        assert box.pair_with_code_on_screen() != lost_device_id
        assert box.call_api(task)["state"] == "done"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bus", "disk", "secure_boot"), [("nvme", "/dev/nvme0n1", "ours"), ("sata", "sda", "off")]
)
def test_seed_volume_installs_a_headless_box(release_iso, tmp_path, bus, disk, secure_boot):
    feed = "https://updates.example/gurtos"
    seed = Seed(
        disk, "Zoë's attic", secrets.token_urlsafe(), feed, recovery_key=generate_recovery_key()
    )
    create_machine(tmp_path, secure_boot=secure_boot)
    write_volume(seed, tmp_path / "seed.img")
    setup = MachineConfig(
        disk_bus=bus, extra_disks=["seed.img"], ports={API_PORT: find_free_port(API_PORT)}
    )
    with run_machine(tmp_path, replace(setup, iso=release_iso, exit_on_reboot=True)) as machine:
        machine.wait_for_console(f"{DISK_PROMPT}|GurtOS is installed")
        assert re.search(r"Writing it to \S+  [1-9]\d?%", machine.console), machine.console
        assert get_written_drives(machine) == {"disk"}
        machine.wait_for_exit()

    with run_machine(tmp_path, replace(setup, cable_plugged=False, clock="2020-01-01")) as machine:
        machine.wait_for_console("Certificate")
        assert "No network" in machine.console
        assert "Pairing code" not in machine.console
        assert "https://" not in machine.console
        machine.plug_cable(True)
        machine.wait_for_console("Portal  https://10.0.2.15:7700")
        box = NetworkBox(machine, setup.ports[API_PORT], seed.token)
        assert box.call_api("/settings")["name"] == seed.name
        assert box.call_api("/update")["feed"] == seed.feed


@pytest.mark.slow
def test_seed_never_overwrites_an_existing_installation(installed, debug_iso):
    setup = MachineConfig(iso=debug_iso, credentials={CREDENTIAL: "DISK=/dev/vda"})
    with run_machine(installed, setup) as machine:
        machine.wait_for_console(f"{DISK_PROMPT}|GurtOS is installed")
        assert "Not installed: /dev/vda already holds GurtOS" in machine.console
        assert "1) /dev/vda" in machine.console
        assert get_written_drives(machine) == set()


@pytest.mark.slow
def test_corrupt_iso_is_rejected_before_any_write(debug_iso, tmp_path):
    damaged = shutil.copyfile(debug_iso, tmp_path / "damaged.iso")
    damage_file_that_boot_never_reads(damaged)
    create_machine(tmp_path)
    seed = {CREDENTIAL: "DISK=vda\nENCRYPTION=none"}
    with run_machine(tmp_path, MachineConfig(iso=damaged, credentials=seed)) as machine:
        machine.wait_for_console(f"{DISK_PROMPT}|GurtOS is installed")
        assert "Not installed: This copy of GurtOS is damaged" in machine.console
        assert get_written_drives(machine) == set()


def damage_file_that_boot_never_reads(iso):
    """Flip a bit in the AX.25 module, which erofs stores verbatim because it is compressed."""
    driver = next(extract_usr(iso, iso.parent).rglob("ax25.ko.xz")).read_bytes()
    with iso.open("r+b") as file, mmap.mmap(file.fileno(), 0) as image:
        offset = image.find(driver[len(driver) // 2 :][:32])
        assert offset > 0
        image[offset] ^= 1
