"""GurtOS Personal in a VM: its first-boot setup, and actions that several tests share."""

import subprocess
from dataclasses import replace

from guest_screen import HEIGHT, SHELL, WIDTH, open_session, wrap_as_user

from tools.image import Image
from tools.laptop import create_laptop_config

# Drawing with OpenGL, waiting for portals and running the indexer would take most of the time.
_EMULATION_TMPFILES = r"""
f+ /etc/environment - - - - GSK_RENDERER=cairo\nGDK_DEBUG=no-portals\nADW_DISABLE_PORTAL=1\n
L /etc/systemd/user/localsearch-3.service - - - - /dev/null
"""
LAPTOP = replace(
    create_laptop_config(WIDTH, HEIGHT), credentials={"tmpfiles.extra": _EMULATION_TMPFILES}
)
DEBUG = Image("personal", debug=True)
SETUP, APP = "gnome-initial-setup", "org.gurtos.App"
OWNER, PASSWORD = "owner", "lazy otter 48 maps"
HOME = f"/home/{OWNER}"


def choose_language_and_keyboard(box, screen):
    screen.find_widget("Next", "button", "sensitive")
    screen.save_screenshot("setup-welcome")

    # The keyboard page has too many widgets to read. The page after it has no Next yet.
    def is_keyboard_saved():
        screen.press_keys("alt+n")
        return box.host.run("sleep 3; grep -x XKBLAYOUT=us /etc/vconsole.conf").succeeded

    screen.wait_for_condition(is_keyboard_saved, "The keyboard layout was not saved")


def choose_time_zone(screen):
    screen.find_widget("Time Zone")
    screen.tab_to_field()

    # The list of cities cannot be read, and an early Enter closes it permanently.
    def is_city_selected():
        screen.press_keys("ctrl+a", "backspace")
        screen.wait_until_hidden("Helsinki")
        screen.type_text("Helsinki")
        screen.find_widget("Helsinki")
        screen.save_screenshot("setup-cities")
        screen.press_keys("down", "ret")
        return "sensitive" in screen.find_widget("Next", "button").states

    screen.wait_for_condition(is_city_selected, "No city was chosen")
    screen.save_screenshot("setup-time-zone")
    screen.press_keys("alt+n")


def make_account(screen):
    screen.find_widget("About You")
    screen.type_text(OWNER.title())
    screen.find_widget(f"Avatar of {OWNER.title()}")
    screen.find_widget("Next", "button", "sensitive")
    screen.save_screenshot("setup-account")
    screen.press_keys("alt+n")
    screen.find_widget(f"Set a Password for {OWNER.title()}")
    screen.type_text(PASSWORD)
    screen.tab_to_field("Confirm")
    screen.type_text(PASSWORD)
    screen.find_widget("Next", "button", "sensitive")
    screen.press_keys("alt+n")


def finish_setup(screen):
    screen.find_widget("Start Using GurtOS", "button", "focused")
    screen.save_screenshot("setup-done")
    screen.press_keys("ret")


def set_up(box):
    with open_session(box, SETUP) as screen:
        choose_language_and_keyboard(box, screen.select_program(SETUP))
        choose_time_zone(screen)
        make_account(screen)
        finish_setup(screen)


def enter_password(screen, password):
    def is_prompt_focused():
        fields = [
            widget
            for widget in screen.select_program(SHELL).list_widgets()
            if widget.role == "password text"
        ]
        return any(
            {"focused", "editable"} <= {*widget.states} for widget in fields
        ) or screen.press_keys("ret")

    screen.wait_for_condition(is_prompt_focused, "Nothing asks for the password")
    screen.type_text(password)
    screen.press_keys("ret")


def create_sample_directory(box, directory):
    box.run_shell(
        wrap_as_user(OWNER, f"sh -c 'mkdir -p {directory}; echo Shop 12 >{directory}/scan.txt'")
    )
    return directory


def start_program(box, command):
    box.run_shell(
        wrap_as_user(OWNER, f"env XDG_RUNTIME_DIR=/run/user/1000 systemd-run --user {command}")
    )


def is_reachable(box):
    """QEMU's forwarded port arrives from a private address, as a phone would."""
    curl = ["curl", "-ksf", "-m", "15", f"https://127.0.0.1:{box.guest.api_port}/api/health"]
    return subprocess.run(curl, capture_output=True).returncode == 0


def set_network_open(box, is_open):
    assert box.call_api("PUT", "/network", {"open": is_open}) == {
        "supported": True,
        "open": is_open,
    }
