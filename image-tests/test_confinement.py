"""The sandboxing of our systemd units, tested from inside copies of them."""

import pytest


def succeeds_in_unit(box, unit, script):
    """Return whether `script` succeeds as the `ExecStart` of a copy of `unit`."""
    override = "[Unit]\nConditionPathExists=\nOnFailure=\n"
    override += "[Service]\nType=oneshot\nRestart=no\nExecStart=\nExecStart=sh /run/attempt"
    box.run_shell(
        f"systemctl cat {unit} >/run/systemd/system/attempt.service\n"
        f"echo '{override}' >>/run/systemd/system/attempt.service\n"
        f"echo '{script}' >/run/attempt; systemctl daemon-reload"
    )
    return box.host.run("systemctl start attempt").succeeded


def test_service_cannot_access_the_kernel_disk_or_tpm(box):
    forbidden = "modprobe dummy || head -c1 /dev/vda || head -c0 /dev/tpmrm0 || date -s tomorrow"
    assert succeeds_in_unit(box, "box", f"cat /etc/box/vault.env && ! ({forbidden})")


@pytest.mark.parametrize(
    "unit", ["gurtos-status", "gurtos-encryption", "gurtos-settle", "gurtos-reset-request"]
)
def test_the_helpers_cannot_read_the_vault_or_home(box, unit):
    box.run_shell("echo Dear >/home/letter")
    forbidden = "cat /etc/box/vault.env || cat /home/letter || touch /etc/new"
    assert succeeds_in_unit(box, unit, f"cat /etc/hostname && ! ({forbidden})")
