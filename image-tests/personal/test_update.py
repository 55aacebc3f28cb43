"""An update of a computer that is in use, and the login after it."""

from dataclasses import replace

import pytest
from feed_server import ADDRESS, serve_feed
from guest_screen import SHELL, open_session
from personal_box import (
    DEBUG,
    OWNER,
    PASSWORD,
    create_sample_directory,
    enter_password,
    is_reachable,
    set_network_open,
)

from box import __version__
from tools.iso import build_iso

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3000)]

NEXT_VERSION = f"{__version__}.1"
PERSISTENT_STATE = f"""
hostname; hostnamectl --pretty; id {OWNER}; grep ^{OWNER}: /etc/shadow; cat /home/{OWNER}/letters/*
cat /var/lib/bluetooth/*/*/info /var/lib/AccountsService/icons/{OWNER} | sha256sum
busctl get-property org.freedesktop.Accounts /org/freedesktop/Accounts/User1000 \
    org.freedesktop.Accounts.User AccountType IconFile RealName
nmcli --show-secrets --get-values connection.uuid,802-11-wireless-security.psk connection show Home
readlink /etc/localtime; curl -sf 127.0.0.1:7700/api/owner 127.0.0.1:7700/api/network
"""


@pytest.fixture
def feed(tmp_path_factory):
    directory = tmp_path_factory.mktemp("feed")
    build_iso(replace(DEBUG, version=NEXT_VERSION, output=directory)).unlink()
    return directory


def create_user_state(box):
    create_sample_directory(box, f"/home/{OWNER}/letters")
    box.run_shell("""
        hostnamectl hostname --pretty "Kitchen Laptop"; hostnamectl hostname --static kitchen-laptop
        localectl set-x11-keymap de
        nmcli connection add type wifi con-name Home ssid Home \
            wifi-sec.key-mgmt wpa-psk wifi-sec.psk not-a-real-key
        # A VM has no radio to pair with, so this is the file that BlueZ would write.
        pairing=/var/lib/bluetooth/00:00:5E:00:53:01/00:00:5E:00:53:02/info
        printf '[LinkKey]\\nKey=0123\\n' | install -D /dev/stdin $pairing
    """)
    set_network_open(box, True)


def wait_for_update(box, pattern):
    box.wait_for_command(f"curl -s 127.0.0.1:7700/api/update | grep -E {pattern} || ! sleep 5")
    return box.call_api("GET", "/update")


def log_in(box, screen, password):
    # The field accepts input before PAM prompts, and is cleared when it does.
    def is_accepted():
        enter_password(screen, password)
        return box.host.run(
            f"timeout 45 sh -c 'until pgrep -u {OWNER}; do sleep 1; done'"
        ).succeeded

    screen.wait_for_condition(is_accepted, "The password was not accepted")
    box.wait_for_command(f"pgrep -u {OWNER} -x {SHELL} || ! sleep 2")


def test_update_waits_for_the_owner_and_preserves_data(feed, box):
    create_user_state(box)
    state = box.run_shell(PERSISTENT_STATE)
    box.call_api("PUT", "/update/feed", {"feed": ADDRESS})
    with serve_feed(feed):
        box.call_api("POST", "/update", {"action": "apply"})
        wait_for_update(box, "'writing|progress.: ?null'")
        update = wait_for_update(box, "'progress.: ?null'")
    assert (update["next"], update["restarting"]) == (NEXT_VERSION, False), update
    with box.expect_reboot():
        box.call_api("POST", "/update", {"action": "restart", "restart": "now"})
    update = wait_for_update(box, "'outcome.*onTrial.: ?false'")
    assert (update["running"], update["last"]["outcome"]) == (NEXT_VERSION, "updated"), update
    assert box.run_shell(PERSISTENT_STATE) == state
    assert box.call_api("GET", "/health")["id"] == "kitchen-laptop"
    assert is_reachable(box)

    assert box.host.run(f"pgrep -u {OWNER}").failed
    with open_session(box, "Debian-gdm") as screen:
        screen.select_program(SHELL).find_widget(OWNER.title())
        screen.save_screenshot("login")
        # The login screen has the German layout now, on which these two keys are swapped.
        log_in(box, screen, PASSWORD.translate(str.maketrans("yz", "zy")))
