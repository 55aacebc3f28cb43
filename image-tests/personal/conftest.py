import pytest
from guest_mock import use_mock
from guest_screen import SHELL, open_session
from installed_box import InstalledBox
from personal_box import DEBUG, LAPTOP, OWNER, set_up

from tools.guest import install_unattended

SCRIPT = {
    "key": "sk-mock-7c1d90be42a35f68",
    "turns": [
        # This turn costs more than a budget of 1 cent.
        {
            "tool": "bash",
            "input": {"command": "ls"},
            "usage": {"input_tokens": 0, "output_tokens": 8000},
        },
        {"tool": "shopping_buy", "input": {"item": "paper"}},
        {"tool": "bash", "input": {"command": "mv scan.txt 2026-10-21-shop.txt; echo 12 >total"}},
        {"text": "Renamed one receipt, and bought paper."},
    ],
}


@pytest.fixture(scope="package")
def box(tmp_path_factory):
    assert DEBUG.iso.exists(), f"{DEBUG.iso} is missing. `./just test-personal` builds it."
    directory = tmp_path_factory.mktemp("laptop")
    install_unattended(directory, DEBUG.iso)
    with InstalledBox(directory, LAPTOP) as box:
        assert box.call_api("GET", "/owner")["user"] is None
        set_up(box)
        wait_for_desktop(box)
        yield box


def wait_for_desktop(box):
    with open_session(box, OWNER) as screen:
        screen.select_program(SHELL).find_widget("GurtOS", "button", "showing")
        screen.find_widget("Show Apps", state="showing")
        screen.save_screenshot("first-login")
        screen.press_keys("esc")


@pytest.fixture(scope="package")
def model_key(box):
    """The API key in the vault, and the only one that the provider mock accepts."""
    use_mock(box, SCRIPT)
    return SCRIPT["key"]


@pytest.fixture
def screen(box):
    with open_session(box, OWNER) as screen:
        screen.press_keys("shift")  # Only real input resets the idle timer.
        yield screen
    # A window that is left open would receive the next test's input.
    box.host.run(f"pkill -u {OWNER} -f 'nautilus|desktop[.]app|gnome-control-center'")
