"""A login session in the GNOME tree: a display, buses, and programs that run as one account."""

import json
import os
import pwd
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from box.linux.mounts import mount_overlay, unmount
from tools.cache import CHECKOUT
from tools.desktop.screen import Screen
from tools.desktop.tree import PYTHON, SOURCE, get_gnome_tree, get_python_layer
from tools.scratch.box import ScratchBox, wait_until
from tools.scratch.machine import isolate_process

SIZE = "1280x800"
# D-Bus would activate these services, which only slow the tests down.
_MASKED_SERVICES = [
    "org.freedesktop.Tracker3.Miner.Files",
    "org.freedesktop.portal.Desktop",
    "org.gnome.Shell.CalendarServer",
    "org.gnome.Shell.Screencast",
    *(f"org.gtk.vfs.{kind}VolumeMonitor" for kind in ("Afc", "GPhoto2", "Goa", "MTP", "UDisks2")),
]


class Program:
    def __init__(self, process: subprocess.Popen[str], log: Path) -> None:
        self._process = process
        self._log = log

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def pid(self) -> int:
        """The pid in the caller's namespace. The program is the child of `nsenter`."""
        children = Path(f"/proc/{self._process.pid}/task/{self._process.pid}/children")
        return int(wait_until(children.read_text))

    def wait(self) -> int:
        return self._process.wait(120)

    def stop(self, signal_number: signal.Signals = signal.SIGTERM) -> None:
        if self.running:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal_number)
            # `nsenter` stops itself when its child stops, but does not resume with it.
            self._process.send_signal(signal.SIGCONT)
        self.wait()


class Session:
    """A context manager that kills all programs of the session on exit.

    The scratch directory, with the homes and the boxes, has the same path inside it.
    """

    def __init__(self, directory: Path, box: ScratchBox, account: str = "owner") -> None:
        """Store logs and settings in `directory`, an empty one below the scratch directory."""
        self.directory = directory
        self.box = box
        self.account = pwd.getpwnam(account)
        self.programs: list[Program] = []
        self.environment = {
            "BOX_HOME": str(box.home),
            "DBUS_SESSION_BUS_ADDRESS": "unix:path=/run/user/bus",
            "DBUS_SYSTEM_BUS_ADDRESS": "unix:path=/run/user/system-bus",
            "DISPLAY": ":0",
            "GSETTINGS_BACKEND": "keyfile",
            "GSK_RENDERER": "cairo",
            "HOME": self.account.pw_dir,
            "LANG": "C.UTF-8",
            "PATH": "/usr/bin",
            "USER": account,
            "XDG_CURRENT_DESKTOP": "GNOME",
            "XDG_RUNTIME_DIR": "/run/user",
            **{
                f"XDG_{kind}_HOME": f"{directory}/user/{kind.lower()}"
                for kind in ("CACHE", "CONFIG", "DATA", "STATE")
            },
        }

    def __enter__(self) -> Self:
        self._open_namespaces()
        try:
            self._start_services()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        os.kill(self._init_pid, signal.SIGKILL)
        self._bwrap.communicate()
        if hasattr(self, "_robot"):
            self._robot.communicate()
        for program in self.programs:
            program.wait()
        unmount(self.directory / "usr")

    @property
    def output(self) -> str:
        """Run `command` and return its stdout. Raise `RuntimeError` if it fails."""
        return "".join(program.output for program in self.programs)

    def start(self, *command: str | Path, **environment: str) -> Program:
        log = self.directory / f"{len(self.programs)}-{Path(command[0]).name}.log"
        with log.open("w") as stream:
            process = self._spawn(command, environment, stdout=stream, stderr=stream)
        self.programs.append(Program(process, log))
        return self.programs[-1]

    def run(self, *command: str | Path, **environment: str) -> str:
        """The output of a command that succeeds."""
        process = self._spawn(command, environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = process.communicate()
        if process.returncode:
            raise RuntimeError(f"{command} exited with status {process.returncode}:\n{errors}")
        return output

    def wait_for_name(self, name: str) -> None:
        """Wait until `name` has an owner on the session bus."""
        self.run("gdbus", "wait", "--session", "--timeout=120", name)

    def call_dbus(self, name: str, method: str, *arguments: str) -> str:
        """Call `method` on the object path derived from `name`, and return `gdbus`'s output."""
        target = (f"--dest={name}", f"--object-path=/{name.replace('.', '/')}")
        return self.run("gdbus", "call", "--session", *target, f"--method={method}", *arguments)

    def kill_name_owner(self, name: str) -> None:
        """Kill the owner of the bus name `name`, if it has one."""
        bus = "org.freedesktop.DBus"
        with suppress(RuntimeError):
            reply = self.call_dbus(bus, f"{bus}.GetConnectionUnixProcessID", name)
            self.run("sh", "-c", f"kill -KILL {reply.split()[1].rstrip(',)')}")
        wait_until(lambda: "false" in self.call_dbus(bus, f"{bus}.NameHasOwner", name))

    def _open_namespaces(self) -> None:
        for name in ("usr", "user", "run"):
            (self.directory / name).mkdir()
            os.chown(self.directory / name, self.account.pw_uid, self.account.pw_gid)
        (self.directory / "run").chmod(0o700)
        layers = [CHECKOUT / "desktop/data", get_python_layer(), get_gnome_tree() / "usr"]
        mount_overlay(self.directory / "usr", layers)
        command: list[str | Path] = ["bwrap", "--die-with-parent", "--unshare-pid", "--unshare-ipc"]
        command += ["--ro-bind", get_gnome_tree(), "/", "--ro-bind", self.directory / "usr", "/usr"]
        command += ["--ro-bind", CHECKOUT, SOURCE, "--dev", "/dev", "--proc", "/proc"]
        for mount_point in ("/dev/shm", "/run", "/tmp", "/tmp/.X11-unix", "/var/tmp"):
            command += ["--perms", "1777", "--tmpfs", mount_point]
        for file in ("/etc/passwd", "/etc/group"):
            command += ["--ro-bind", file, file]
        command += [
            "--bind",
            isolate_process(),
            isolate_process(),
            "--bind",
            self.directory / "run",
            "/run/user",
        ]
        command += ["--info-fd", "2", "/bin/sh", "-c", "echo ready; exec cat"]
        with (self.directory / "namespaces.json").open("w+") as info_file:
            pipe = subprocess.PIPE
            self._bwrap = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=info_file)
            assert self._bwrap.stdout
            is_ready = self._bwrap.stdout.readline()
            info_file.seek(0)
            if not is_ready:
                raise RuntimeError(f"The session did not start:\n{info_file.read()}")
            self._init_pid = int(json.load(info_file)["child-pid"])

    def _start_services(self) -> None:
        for name in _MASKED_SERVICES:
            entry = f"[D-BUS Service]\nName={name}\nExec=/bin/false\n"
            self._write_user_file(f"data/dbus-1/services/{name}.service", entry)
        self._write_user_file(
            "config/gtk-4.0/settings.ini", "[Settings]\ngtk-font-name=Cantarell 11\n"
        )
        # An abstract socket would be shared with every other session in this network namespace.
        # With `-r`, a key does not repeat however late a busy machine releases it.
        display = ["-screen", "0", f"{SIZE}x24", "-nolisten", "local", "-noreset", "-r"]
        self.start("Xvfb", ":0", *display)
        # GNOME's programs require a system bus, but no services on it.
        for bus in ("SYSTEM", "SESSION"):
            address = self.environment[f"DBUS_{bus}_BUS_ADDRESS"]
            self.start("dbus-daemon", "--session", "--syslog-only", f"--address={address}")
            wait_until((self.directory / "run" / Path(address).name).exists)
        wait_until(Path(f"/proc/{self._init_pid}/root/tmp/.X11-unix/X0").exists)
        robot, pipe = (PYTHON, "-m", "tools.desktop.robot"), subprocess.PIPE
        self._robot = self._spawn(robot, {}, stdin=pipe, stdout=pipe)
        self.screen = Screen(self._robot)

    def _write_user_file(self, name: str, text: str) -> None:
        file = self.directory / "user" / name
        self.run("mkdir", "-p", file.parent)
        file.write_text(text)

    def _spawn(
        self, command: tuple[str | Path, ...], environment: dict[str, str], **streams: Any
    ) -> subprocess.Popen[str]:
        nsenter = ["nsenter", f"--target={self._init_pid}", "--mount", "--pid", "--ipc", "--root"]
        setpriv = ["setpriv", f"--reuid={self.account.pw_uid}", f"--regid={self.account.pw_gid}"]
        variables = [f"{name}={value}" for name, value in (self.environment | environment).items()]
        env = ["env", "--ignore-environment", f"--chdir={self.account.pw_dir}", *variables]
        return subprocess.Popen(
            [*nsenter, *setpriv, "--init-groups", *env, *command],
            text=True,
            **{"stdin": subprocess.DEVNULL, **streams},
        )
