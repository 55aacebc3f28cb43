"""GNOME Shell in a session: a Wayland compositor, as in the image, that fills the display."""

from tools.desktop.session import SIZE, Program, Session
from tools.desktop.tree import PYTHON
from tools.scratch.box import wait_until

_SETTINGS = [
    ("org.gnome.shell", "enabled-extensions", "['indicator@gurtos']"),
    ("org.gnome.shell", "welcome-dialog-last-shown-version", "'999'"),
    ("org.gnome.desktop.background", "picture-options", "none"),
    ("org.gnome.desktop.interface", "enable-animations", "false"),
    ("org.gnome.desktop.interface", "toolkit-accessibility", "true"),
    ("org.gnome.desktop.peripherals.keyboard", "repeat", "false"),
]


def start_shell(session: Session) -> Program:
    """Start GNOME Shell. Programs that start later connect to it as Wayland clients."""
    for setting in _SETTINGS:
        session.run("gsettings", "set", *setting)
    session.start(PYTHON, "-m", "tools.desktop.logins")
    session.run("gdbus", "wait", "--system", "org.gnome.DisplayManager")
    options = ("--nested", "--wayland", "--no-x11", "--sm-disable")
    shell = session.start("gnome-shell", *options, MUTTER_DEBUG_DUMMY_MODE_SPECS=SIZE)
    wait_until(lambda: "GNOME Shell started" in shell.output or not shell.running)
    if not shell.running:
        raise RuntimeError(f"GNOME Shell did not start:\n{shell.output}")
    session.environment["WAYLAND_DISPLAY"] = "wayland-0"
    # Give it the keyboard focus with the pointer, and leave the initial overview.
    session.screen.run_xdotool("mousemove", 20, 400, "key", "Escape")
    return shell


def start_watcher(session: Session) -> Program:
    """Start the watcher with the `ExecStart` of its systemd unit."""
    unit = session.run(
        "cat", "/usr/lib/systemd/user/graphical-session.target.wants/gurtos-watcher.service"
    )
    (command,) = (line for line in unit.splitlines() if line.startswith("ExecStart="))
    watcher = session.start(*command.removeprefix("ExecStart=").split())
    session.wait_for_name("org.gurtos.Watcher")
    return watcher
