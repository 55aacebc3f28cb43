"""Automatic and timed login on a computer whose TPM unlocks the disk."""

import re

import pytest
from installed_box import InstalledBox
from personal_box import DEBUG, LAPTOP, OWNER

from appliance.encryption.tpm import KEY_FILE
from tools.guest import install_unattended

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3000)]

CONFIG_FILE = "/etc/gdm3/daemon.conf"
ENABLED_CONFIG = f"""
[daemon]
AutomaticLoginEnable=True
AutomaticLogin={OWNER}
  TimedLoginEnable = true
TimedLogin={OWNER}
TimedLoginDelay=1
[debug]
Enable=true
"""
ENABLE_IN_ACCOUNTS_SERVICE = """
busctl call org.freedesktop.Accounts /org/freedesktop/Accounts \
    org.freedesktop.Accounts FindUserById x 1000
busctl call org.freedesktop.Accounts /org/freedesktop/Accounts/User1000 \
    org.freedesktop.Accounts.User SetAutomaticLogin b true
"""
GDM_LOG = "journalctl -o cat _SYSTEMD_INVOCATION_ID=$(systemctl show -P InvocationID gdm)"


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    """A separate machine, since these tests restart GDM and would end the shared one's session."""
    directory = tmp_path_factory.mktemp("automatic-login")
    install_unattended(directory, DEBUG.iso)
    with InstalledBox(directory, LAPTOP) as box:
        box.run_shell(f"useradd --create-home {OWNER}; echo {OWNER}:some-password | chpasswd")
        yield box


def assert_password_is_required(box):
    # GDM logs the second decision once the login screen has connected to it.
    box.wait_for_command(
        f"{GDM_LOG} | grep -E 'timed login details|automatic login conv' || ! sleep 3"
    )
    decisions = re.findall(r"Got (\w+) login details for display: (\d)", box.run_shell(GDM_LOG))
    assert set(decisions) == {("automatic", "0"), ("timed", "0")}
    assert box.host.run(f"pgrep -u {OWNER}").failed


def test_existing_settings_are_removed(laptop):
    laptop.run_shell(f"echo '{ENABLED_CONFIG}' >{CONFIG_FILE}; systemctl restart gdm")
    assert_password_is_required(laptop)
    assert laptop.run_shell(f"cat {CONFIG_FILE}").split() == ["[daemon]", "[debug]", "Enable=true"]


def test_settings_that_cannot_be_removed_are_overridden(laptop):
    laptop.run_shell(
        f"echo '{ENABLED_CONFIG}' >{CONFIG_FILE}; mount -o bind,ro {CONFIG_FILE} {CONFIG_FILE}"
    )
    try:
        laptop.run_shell("systemctl restart gdm")
        assert_password_is_required(laptop)
        assert "AutomaticLoginEnable=True" in laptop.run_shell(f"cat {CONFIG_FILE}")
    finally:
        laptop.run_shell(f"umount {CONFIG_FILE}; systemctl start gurtos-require-password")


def test_accounts_service_enables_automatic_login_only_without_the_tpm(laptop):
    laptop.run_shell("systemctl restart accounts-daemon")
    assert "Read-only file system" in laptop.host.run(ENABLE_IN_ACCOUNTS_SERVICE).stderr
    assert "AutomaticLogin" not in laptop.run_shell(f"cat {CONFIG_FILE}")

    # The state of a computer that has a passphrase.
    laptop.run_shell(f"rm {KEY_FILE} /run/gurtos-gdm-config; systemctl restart accounts-daemon")
    laptop.run_shell(ENABLE_IN_ACCOUNTS_SERVICE)
    assert f"AutomaticLogin={OWNER}" in laptop.run_shell(f"cat {CONFIG_FILE}")
