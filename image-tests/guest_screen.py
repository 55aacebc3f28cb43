"""A VM's GNOME session, read through AT-SPI and driven by the virtual keyboard and pointer."""

import subprocess
from contextlib import contextmanager
from subprocess import PIPE

from guest_mock import PYTHON

from tools.cache import CHECKOUT
from tools.commands import ToolError
from tools.desktop.screen import Screen

# First-boot setup omits its images on a shorter screen.
WIDTH, HEIGHT = 1024, 800
SCREENSHOTS = CHECKOUT / "mkosi.output/screenshots"
SHELL = "gnome-shell"
_KEYS = {" ": "spc", "-": "minus", "/": "slash"}
_TABLET_SIZE = 0x7FFF
_ROBOT_FILES = ["tools/desktop/robot.py", "tools/desktop/accessibility.py"]


class GuestScreen(Screen):
    def __init__(self, robot, machine):
        super().__init__(robot)
        self.machine = machine

    def select_program(self, program):
        self.program = program
        return self

    def wait_for_condition(self, condition, message):
        try:
            return self.machine.wait_for_condition("the screen was ready", condition)
        except ToolError:
            self.save_screenshot("failure")
            raise AssertionError(f"{message}. Visible widgets:\n{self.format_widgets()}") from None

    def press_keys(self, *chords):
        """Press `chords`, which use QEMU key codes, such as `alt+n` and `ret`."""
        for chord in chords:
            self.machine.press_keys(*chord.split("+"))

    def type_text(self, text):
        for character in text:
            key = _KEYS.get(character, character.lower())
            self.press_keys(f"shift+{key}" if character.isupper() else key)

    def get_centre(self, label, role=None):
        """Return a shell widget's position once it is stable. Wayland clients do not have one."""
        positions = []

        def is_stable():
            positions.append(
                self._call_robot("get_centre", self.find_widget(label, role, "showing").id)
            )
            return positions[-2:] == [positions[-1]] * 2

        self.wait_for_condition(is_stable, f"{label!r} keeps moving")
        return positions[-1]

    def click(self, label, role=None):
        for axis, position, size in zip(
            "xy", self.get_centre(label, role), (WIDTH, HEIGHT), strict=True
        ):
            self._send_pointer_event("abs", axis=axis, value=position * _TABLET_SIZE // size)
        for is_down in (True, False):
            self._send_pointer_event("btn", button="left", down=is_down)

    def _send_pointer_event(self, kind, **details):
        self.machine.send_qmp("input-send-event", events=[{"type": kind, "data": details}])

    def tab_to_field(self, label=""):
        def has_focus():
            fields = [
                widget
                for widget in self.list_widgets()
                if {"focused", "editable"} <= {*widget.states}
            ]
            return any(label in widget.name for widget in fields) or self.press_keys("tab")

        self.wait_for_condition(has_focus, f"Tab does not reach the field {label!r}")

    def save_screenshot(self, name):
        SCREENSHOTS.mkdir(exist_ok=True)
        self.machine.save_screenshot(SCREENSHOTS / f"{name}.png")


def wrap_as_user(user, command):
    """Wrap `command` to run as `user`, with the session bus address of their GNOME Shell."""
    environment = f"/proc/$(pgrep -u {user} -xn {SHELL})/environ"
    bus = f"$(grep -z ^DBUS_SESSION_BUS_ADDRESS= {environment} | xargs -0)"
    setpriv = f"setpriv --reuid {user} --regid {user} --init-groups --reset-env"
    return f'{setpriv} env -C /run "{bus}" {command}'


@contextmanager
def open_session(box, user):
    box.wait_for_command(f"pgrep -u {user} -x gsd-media-keys || ! sleep 2")
    files = subprocess.check_output(["tar", "-cC", CHECKOUT, *_ROBOT_FILES])
    subprocess.run(box.guest.build_ssh_command("tar -xmC /run"), input=files, check=True)
    command = box.guest.build_ssh_command(wrap_as_user(user, f"{PYTHON} -m tools.desktop.robot"))
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True) as robot:
        try:
            yield GuestScreen(robot, box.guest.machine)
        finally:
            robot.kill()
