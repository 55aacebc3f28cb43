import pytest
from nacl.signing import SigningKey

NAMES = "hostname; cat /etc/hostname /etc/machine-id; sha256sum /etc/box/identity.*"


def test_hostname_is_derived_from_the_identity_key(box):
    seed = box.host.file("/etc/box/identity.key").content
    assert box.host.file("/etc/box/identity.pub").content == bytes(SigningKey(seed).verify_key)
    name = "gurt-" + box.run_shell("sha256sum /etc/box/identity.pub")[:6]
    assert box.run_shell("hostname") == name
    assert box.host.run(f"getent hosts {name}").succeeded


@pytest.mark.slow
def test_identity_and_data_survive_a_reboot(box):
    box.finish_task("echo hello > hello.txt")
    before, boot = box.run_shell(NAMES), box.run_shell("cat /proc/sys/kernel/random/boot_id")
    box.reboot()
    assert box.run_shell("cat /proc/sys/kernel/random/boot_id") != boot
    assert box.run_shell(NAMES) == before
    assert box.call_api("GET", "/health")["id"] == box.run_shell("hostname")
    assert box.run_shell("cat /var/lib/box/views/home/hello.txt") == "hello"
    assert box.run_shell("systemctl is-system-running") == "running"
    assert "Failed with result" not in box.run_shell("journalctl --boot=-1 --priority=warning")
