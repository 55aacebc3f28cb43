"""The installer, the first account and its desktop."""

import re

import pytest
from guest_screen import wrap_as_user
from personal_box import DEBUG, OWNER, PASSWORD, enter_password

from appliance.installer.seed import CREDENTIAL
from tools.qemu import MachineConfig, create_machine, run_machine

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3000)]


def test_without_a_tpm_the_installer_asks_for_a_passphrase(tmp_path):
    create_machine(tmp_path, secure_boot="off")
    setup = MachineConfig(iso=DEBUG.iso, tpm=False, credentials={CREDENTIAL: "DISK=vda"})
    with run_machine(tmp_path, setup) as machine:
        machine.wait_for_console("Choose a passphrase|unencrypted|Checking")
        machine.answer_prompt(PASSWORD, "Type it again")
        machine.answer_prompt(PASSWORD, "Type saved")
        machine.answer_prompt("saved", "the passphrase unlocks it")
        assert PASSWORD not in machine.console


def test_the_first_account_is_the_owner_and_a_second_is_not(box):
    def get_http_status(user):
        curl = "curl -so /dev/null -w %{http_code} 127.0.0.1:7700/api/tasks"
        return box.run_shell(f"runuser -u {user} -- {curl}")

    assert box.call_api("GET", "/owner")["user"] == OWNER
    box.run_shell("useradd --groups sudo another; echo another:some-password | chpasswd")
    box.run_shell(
        "systemctl start --wait gurtos-owner; /usr/lib/gurtos/bin/python -Im appliance.owner"
    )
    assert box.call_api("GET", "/owner")["user"] == OWNER
    assert (get_http_status(OWNER), get_http_status("another")) == ("200", "401")
    box.run_shell("userdel another")


def test_desktop_services_and_defaults(box):
    assert box.run_shell("systemctl list-units --failed --no-legend") == ""
    assert box.run_shell(f"systemctl --user -M {OWNER}@ list-units --failed --no-legend") == ""
    assert box.call_api("GET", "/health")["edition"] == "personal"
    assert re.fullmatch("gurt-[0-9a-f]{6}", box.run_shell("hostname"))
    assert box.run_shell("readlink /etc/localtime").endswith("Europe/Helsinki")
    assert box.run_shell("nmcli --get-values STATE general").startswith("connected")
    box.run_shell(f"systemctl --user -M {OWNER}@ is-active gurtos-watcher")
    assert "wireplumber" in box.run_shell(f"pgrep -lu {OWNER}")
    assert "dictionary word" in box.run_shell("echo elephants | /usr/sbin/cracklib-check")
    mime_types = "application/pdf image/jpeg text/plain x-scheme-handler/https"
    mime_command = "env XDG_CURRENT_DESKTOP=GNOME gio mime"
    defaults = box.run_shell(
        f"for kind in {mime_types}; do {mime_command} $kind | sed -n '1s/.*: //p'; done"
    )
    apps = ["org.gnome.Papers", "org.gnome.Loupe", "org.gnome.TextEditor", "firefox-esr"]
    assert defaults.split() == [f"{app}.desktop" for app in apps]


def test_sudo_and_the_lock_screen_require_the_password(box, screen):
    for command in ("sudo -n true", "su -c true </dev/null"):
        assert box.host.run(wrap_as_user(OWNER, command)).failed, command
    assert box.run_shell("passwd --status root").split()[1] == "L"
    assert not re.search("(?mi)^(Automatic|Timed)Login", box.run_shell("cat /etc/gdm3/daemon.conf"))
    settings = ("screensaver lock-enabled", "session idle-delay")
    values = [
        box.run_shell(wrap_as_user(OWNER, f"gsettings get org.gnome.desktop.{s}")) for s in settings
    ]
    assert values == ["true", "uint32 300"]

    session = "$(loginctl show-seat seat0 -P ActiveSession)"
    is_locked = f"loginctl show-session {session} -P LockedHint | grep -x yes"
    screen.press_keys("meta_l+l")
    box.wait_for_command(is_locked)
    enter_password(screen, "wrong")
    screen.find_widget(re.compile("didn.t work"))
    screen.save_screenshot("locked")
    box.run_shell(is_locked)
    enter_password(screen, PASSWORD)
    box.wait_for_command(f"! {is_locked}")
