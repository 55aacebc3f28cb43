"""Real updates between real builds, with each fault that one must survive."""

import json
import shlex
from dataclasses import replace

import pytest
from feed_server import ADDRESS, serve_feed
from installed_box import InstalledBox
from nacl.signing import SigningKey

from appliance.encryption.recovery import generate_recovery_key
from appliance.updater.release import get_feed_file_name, sign_release, verify_release
from box import __version__
from tools.cache import CHECKOUT
from tools.commands import run
from tools.guest import install_seeded
from tools.image import Image
from tools.iso import build_iso
from tools.qemu import MachineConfig, create_machine
from tools.signing import get_development_key
from tools.toolstree import wrap_in_tools_tree

pytestmark = pytest.mark.slow

FIRST, SECOND, THIRD = __version__, f"{__version__}.1", f"{__version__}.2"
DEBUG = Image("server", debug=True)
NEW_KEY = SigningKey(bytes(range(32)))
TIMER = "gurtos-update-check.timer"
ACCOUNTS = "usr/lib/sysusers.d/00-gurtos.conf"
IS_SECOND = f"grep -qx VERSION_ID={SECOND} /usr/lib/os-release"
PERSISTENT_STATE = """
cat /etc/box/identity.pub /etc/box/vault.env /etc/machine-id /home/owner/letter | sha256sum
cat /var/lib/box/views/home/note; hostname; id owner; stat -c %U:%G /home/owner/letter
"""


def build_update(version, directory, **options):
    build_iso(Image("server", True, version, directory, keys=[NEW_KEY], **options)).unlink()
    return directory


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    """It adds a system account, and brings a new signing key."""
    accounts = (CHECKOUT / "mkosi.skeleton" / ACCOUNTS).read_text() + "u newcomer 399\n"
    changes = {"files": {ACCOUNTS: accounts}, "retired_keys": [get_development_key()]}
    return build_update(SECOND, tmp_path_factory.mktemp("second"), **changes)


@pytest.fixture(scope="module")
def third(tmp_path_factory):
    return build_update(THIRD, tmp_path_factory.mktemp("third"))


def create_user_state(box):
    """Create user data that an update must preserve."""
    box.run_shell("useradd --create-home owner; runuser -u owner -- sh -c 'echo Dear > ~/letter'")
    box.call_api("PUT", "/vault/SOME_KEY", {"value": "secret"})
    box.call_api("PUT", "/update/feed", {"feed": ADDRESS})
    box.finish_task("echo note > note")
    box.run_shell("sync")
    return box


@pytest.fixture
def box(second, box):
    return create_user_state(box)


@pytest.fixture(scope="module")
def updated_snapshot(second, installed):
    with InstalledBox(installed) as box:
        install_update(create_user_state(box), second)
        box.close_ssh()
        box.guest.machine.save_snapshot("updated")
    return MachineConfig(snapshot="updated")


@pytest.fixture
def updated(installed, updated_snapshot):
    """A box that has the second version in its spare slot, and has yet to try it."""
    with InstalledBox(installed, updated_snapshot) as box:
        yield box


def run_update_action(box, action, restart="never"):
    box.call_api("POST", "/update", {"action": action, "restart": restart})
    return wait_for_update(box, lambda update: not update["progress"])


def wait_for_update(box, predicate):
    """Poll the update status until `predicate` accepts it, reconnecting in case of a reboot."""

    def poll_status():
        box.close_ssh()
        try:
            result = box.host.run("sleep 1; curl -sf 127.0.0.1:7700/api/update")
        except RuntimeError:  # testinfra raises this if a reboot drops the connection
            return False
        return result.succeeded and predicate(update := json.loads(result.stdout)) and update

    return box.guest.machine.wait_for_condition(
        "the update reached the expected state", poll_status
    )


def install_update(box, directory):
    with serve_feed(directory):
        update = run_update_action(box, "apply")
    assert update["next"], update


def restart_into_update(box):
    with box.expect_reboot():
        box.call_api("POST", "/update", {"action": "restart"})
    return wait_for_update(
        box, lambda update: update["last"] and not (update["onTrial"] or update["next"])
    )


def write_guest_file(box, path, text):
    box.run_shell(f"install -D -m 644 <(echo {shlex.quote(text)}) {path}")


def test_two_updates_a_new_key_and_a_rollback(second, third, box):
    state, accounts = (
        box.run_shell(PERSISTENT_STATE),
        box.run_shell("cat /etc/passwd /etc/group").splitlines(),
    )
    assert "gurtos-update@check.service" in box.run_shell("systemctl list-timers")
    box.call_api("PUT", "/webhook", {"url": f"{ADDRESS}/topic", "portal": "https://box.example"})
    with serve_feed(second) as server:
        write_guest_file(
            box,
            f"/run/systemd/system/{TIMER}.d/now.conf",
            "[Timer]\nOnBootSec=1\nRandomizedDelaySec=0",
        )
        box.run_shell(f"systemctl daemon-reload; systemctl restart {TIMER}")
        box.guest.machine.wait_for_condition(
            "the owner was notified", lambda: f"{SECOND} is available" in "".join(server.notices)
        )
        box.guest.machine.wait_for_console(f"GurtOS {SECOND} is available")
        box.wait_for_command("grep -q update.available /var/lib/box/log.jsonl")
        task = box.start_task("sleep infinity; true")
        assert run_update_action(box, "apply", restart="idle")["restarting"]
    assert box.get_task(task)["state"] == "running"
    with box.expect_reboot():
        box.run_shell("kill $(pgrep -x -f 'sleep infinity')")
    update = wait_for_update(box, lambda update: update["last"] and not update["onTrial"])
    assert (update["running"], update["other"]) == (SECOND, FIRST)
    assert update["last"]["outcome"] == "updated"
    assert box.get_task(task)["state"] == "done"
    assert box.run_shell(PERSISTENT_STATE) == state
    assert box.run_shell("id -u newcomer") == "399"
    assert set(accounts) < set(box.run_shell("cat /etc/passwd /etc/group").splitlines())

    # From a file, which only the new key has signed.
    with serve_feed(third):
        box.run_shell(f"curl -sf -o /var/tmp/file {ADDRESS}/{DEBUG.name}_{THIRD}.update")
    box.run_shell("box update apply /var/tmp/file --restart never")
    update = restart_into_update(box)
    assert (update["running"], update["other"]) == (THIRD, SECOND)

    box.run_shell("box update rollback --restart never")
    update = restart_into_update(box)
    assert (update["running"], update["skipped"]) == (SECOND, [THIRD])
    assert not update["canRollBack"]
    assert box.run_shell(PERSISTENT_STATE) == state
    assert box.run_shell("systemctl is-system-running --wait") == "running"
    box.run_shell("box log verify")


def test_version_that_migrates_state_and_crashes_is_rolled_back_and_skipped(second, updated):
    box = updated
    box.call_api("PATCH", "/settings", {"name": "Attic"})
    migrate = """echo '{"name": "Attic", "newer": 1}' > /var/lib/box/settings.json"""
    write_guest_file(box, "/etc/migrate", f"{IS_SECOND} || exit 0\n{migrate}\nexit 1")
    unit = "[Service]\nExecStartPre=sh /etc/migrate"
    write_guest_file(box, "/etc/systemd/system/box.service.d/fault.conf", unit)
    state = box.run_shell(PERSISTENT_STATE)
    update = restart_into_update(box)
    assert (update["running"], update["last"]["outcome"]) == (FIRST, "rolledBack")
    assert "its box service did not start" in update["summary"]
    assert box.run_shell(PERSISTENT_STATE) == state
    assert box.call_api("PATCH", "/settings", {"taskSeconds": 60})["name"] == "Attic"
    assert box.run_shell("jq .newer /var/lib/box/settings.json") == "1"
    with serve_feed(second):
        assert run_update_action(box, "check")["available"] is None
        assert "was rolled back" in run_update_action(box, "apply")["last"]["message"]


def test_the_tpm_unlocks_an_update_with_secure_boot_off(second, debug_iso, tmp_path):
    """The firmware's measurements differ from those with Secure Boot on."""
    create_machine(tmp_path, secure_boot="off")
    seed = f"DISK=vda\nENCRYPTION=tpm\nRECOVERY_KEY={generate_recovery_key()}"
    install_seeded(tmp_path, MachineConfig(iso=debug_iso), seed)
    with InstalledBox(tmp_path, MachineConfig()) as box:
        box.call_api("PUT", "/update/feed", {"feed": ADDRESS})
        install_update(box, second)
        assert restart_into_update(box)["running"] == SECOND
        disk = box.call_api("GET", "/disk")
        assert (disk["encryption"], disk["secureBoot"]) == ("tpm", False)


def test_passphrase_encrypted_box_never_restarts_automatically(second, debug_iso, tmp_path):
    passphrase, setup = "Correct horse battery", MachineConfig(tpm=False)
    create_machine(tmp_path, secure_boot="off")
    seed = f"DISK=vda\nPASSPHRASE={passphrase}\nRECOVERY_KEY={generate_recovery_key()}"
    install_seeded(tmp_path, replace(setup, iso=debug_iso), seed)
    with InstalledBox(tmp_path, setup, [passphrase]) as box:
        box.call_api("PUT", "/update/feed", {"feed": ADDRESS})
        with serve_feed(second):
            update = run_update_action(box, "apply", restart="idle")
        assert (update["next"], update["restarting"]) == (SECOND, False)
        write_guest_file(
            box, "/etc/systemd/system/box.service.d/fault.conf", "[Service]\nExecStartPre=false"
        )
        box.run_shell("sync")
        box.cut_power_and_boot([passphrase], tpm=False)
        box.guest.machine.wait_for_console("failed its check")
        box.wait_for_command("journalctl -u gurtos-restart | grep -q 'unmet condition'")
        assert box.run_shell("systemctl list-jobs --no-legend | grep -c reboot || true") == "0"
        assert f"gurtos_{SECOND}+0" in box.run_shell("ls /boot/EFI/Linux")


def test_a_version_without_the_network_driver_is_rolled_back(updated):
    box = updated
    rule = f"install virtio_net {IS_SECOND} || modprobe --ignore-install virtio_net"
    write_guest_file(box, "/etc/modprobe.d/fault.conf", rule)
    update = restart_into_update(box)
    assert update["running"] == FIRST
    assert "did not find the network device" in update["last"]["message"]


def test_corrupt_slot_is_rolled_back(updated):
    box = updated
    box.run_shell("dd if=/dev/zero of=/dev/vda5 bs=1M count=1 conv=fsync")
    update = restart_into_update(box)
    assert update["running"] == FIRST
    assert "did not boot" in update["last"]["message"]


def test_interrupted_download_and_power_loss_preserve_the_old_version_and_retry_succeeds(
    second, box
):
    state = box.run_shell(PERSISTENT_STATE)
    with serve_feed(second) as server:
        server.fault = lambda start: start
        assert "cut off" in run_update_action(box, "apply")["last"]["message"]
        server.fault = None
        box.call_api("POST", "/update", {"action": "apply", "restart": "never"})
        is_writing = """grep -qs 'writing.*:[3-9][0-9]' /run/gurtos-update/progress.json"""
        freeze = "systemctl kill --signal=STOP gurtos-update@apply"
        box.wait_for_command(
            f'timeout 60 sh -c "until {is_writing}; do sleep .05; done; {freeze}; sync"'
        )
        assert box.call_api("GET", "/update")["progress"]["step"] == "writing"
    box.close_ssh()
    # A second disk, with a partition that looks like a spare slot.
    photos = box.directory / "photos.raw"
    photos.write_bytes(b"photo" * 2 * 1024**2)
    table = "label: gpt\nsize=1M, type=8484680C-9521-48C6-9C11-B0720656F69E, name=_empty"
    run(wrap_in_tools_tree(["sh", "-c", f"echo '{table}' | sfdisk photos.raw"], box.directory))
    second_disk = photos.read_bytes()
    box.cut_power_and_boot(extra_disks=[photos.name])
    update = box.call_api("GET", "/update")
    assert (update["running"], update["other"], update["next"]) == (FIRST, None, None)
    assert "interrupted" in update["last"]["message"]

    install_update(box, second)
    assert restart_into_update(box)["running"] == SECOND
    assert photos.read_bytes() == second_disk
    assert box.run_shell(PERSISTENT_STATE) == state


def test_invalid_update_is_rejected_with_the_reason(second, box, tmp_path):
    name = get_feed_file_name(DEBUG.name)
    release = verify_release((second / name).read_bytes(), DEBUG.origin)
    (tmp_path / release.file_name).symlink_to(second / release.file_name)
    disk = "sfdisk --dump /dev/vda; find /boot -type f"
    before = box.run_shell(disk)

    def get_rejection(key, **changes):
        (tmp_path / name).write_bytes(sign_release(release.model_copy(update=changes), [key]))
        return run_update_action(box, "apply")["last"]["message"]

    with serve_feed(tmp_path) as server:
        assert "no valid signature" in get_rejection(NEW_KEY)
        assert "0.0.1 is not newer" in get_rejection(get_development_key(), version="0.0.1")
        assert "another boot key" in get_rejection(get_development_key(), boot_key="0" * 64)
        server.fault = lambda start: start[:1_000_000] + b"altered" + start[1_000_007:]
        assert "was altered" in get_rejection(get_development_key())
    assert box.run_shell(disk) == before
