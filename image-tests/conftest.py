"""The debug ISO is installed and booted once. Each test resumes from a snapshot of that boot."""

import pytest
from installed_box import SNAPSHOT, InstalledBox

from box.linux.syscalls import CLONE_NEWNET, CLONE_NEWNS, unshare
from tools.commands import run
from tools.guest import boot_guest, install_unattended
from tools.image import Image
from tools.qemu import MachineConfig


def pytest_configure():
    unshare(CLONE_NEWNS | CLONE_NEWNET)
    run(["mount", "--make-rslave", "/"])
    run(["ip", "link", "set", "lo", "up"])


def require_iso(image):
    assert image.iso.exists(), f"{image.iso} is missing. `./just test-image` builds it."
    return image.iso


@pytest.fixture(scope="session")
def debug_iso():
    return require_iso(Image("server", debug=True))


@pytest.fixture(scope="session")
def release_iso():
    return require_iso(Image("server"))


@pytest.fixture(scope="session")
def installed(debug_iso, tmp_path_factory):
    """The directory of a VM after an unattended installation from the CD."""
    directory = tmp_path_factory.mktemp("vm")
    install_unattended(directory, debug_iso)
    with boot_guest(directory, MachineConfig()) as guest:
        main_pid_command = guest.build_ssh_command(
            "systemctl show --value -p MainPID gurtos-encryption"
        )
        guest.machine.wait_for_condition(
            "the key was sealed", lambda: int(run(main_pid_command)) == 0
        )
        run(guest.build_ssh_command("jq -e .warning==null /run/gurtos/disk.json"))
        guest.machine.save_snapshot(SNAPSHOT)
    return directory


@pytest.fixture
def box(installed):
    with InstalledBox(installed) as box:
        yield box


@pytest.fixture
def host(box):
    return box.host


@pytest.fixture
def documents(box):
    """The owner's copy of a real source tree: Python's standard library."""
    box.run_shell("useradd --create-home owner")
    box.call_api("PUT", "/owner", {"user": "owner"})
    box.run_shell(
        "runuser -u owner -- cp -r --dereference /usr/lib/python3.13 /home/owner/Documents"
    )
    return "/home/owner/Documents"
