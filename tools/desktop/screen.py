"""Drives a session's user interface: finds widgets by label, and sends input to them."""

import json
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.scratch.box import wait_until

type Label = str | re.Pattern[str]
"""A string that equals a widget's name or text, or a pattern to search them for."""

_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Widget:
    id: int
    depth: int
    role: str
    name: str
    text: str
    states: list[str]

    def matches_label(self, label: Label, role: str | None = None) -> bool:
        texts = (self.name, self.text)
        is_match = label in texts if isinstance(label, str) else any(map(label.search, texts))
        return is_match and role in (None, self.role)

    def __str__(self) -> str:
        return f"{' ' * self.depth}{self.role}: {self.name or self.text!r}"


class Screen:
    def __init__(self, robot: subprocess.Popen[str]) -> None:
        self._robot = robot
        self.program: str | None = None
        """If set, only this program's widgets are read, which is faster."""

    def list_widgets(self) -> list[Widget]:
        return [
            Widget(**attributes) for attributes in self._call_robot("list_widgets", self.program)
        ]

    def format_widgets(self) -> str:
        return "\n".join(
            str(widget) for widget in self.list_widgets() if widget.name or widget.text
        )

    def find_all(self, label: Label, role: str | None = None) -> list[Widget]:
        """Return the visible matches. `role` is an AT-SPI role, such as `button` or `menu item`."""
        return [widget for widget in self.list_widgets() if widget.matches_label(label, role)]

    def find_widget(self, label: Label, role: str | None = None, state: str = "visible") -> Widget:
        """Wait for a matching widget that has `state`, and return it."""
        return self.wait_for_condition(
            lambda: next(
                (widget for widget in self.find_all(label, role) if state in widget.states), None
            ),
            f"No {state} {role or 'widget'} is labelled {label!r}",
        )

    def wait_until_hidden(self, label: Label, role: str | None = None) -> None:
        self.wait_for_condition(
            lambda: not self.find_all(label, role), f"{label!r} is still visible"
        )

    def wait_for_condition[T](self, condition: Callable[[], T | None], message: str) -> T:
        try:
            return wait_until(condition, _TIMEOUT_SECONDS)
        except TimeoutError:
            raise AssertionError(f"{message}. Visible widgets:\n{self.format_widgets()}") from None

    def press(self, label: Label, role: str | None = None) -> None:
        """Wait for a matching widget and activate it. The last match wins, so a dialog's does."""

        def try_activate() -> bool:
            enabled = [
                widget for widget in self.find_all(label, role) if "sensitive" in widget.states
            ]
            return any(
                self._call_robot("activate_widget", widget.id) for widget in reversed(enabled)
            )

        self.wait_for_condition(try_activate, f"Nothing labelled {label!r} can be pressed")

    def click(self, label: Label, role: str | None = None, button: int = 1) -> None:
        """Click a widget that has no AT-SPI action. Its window must be at the screen's origin."""
        x, y = self._call_robot("get_centre", self.find_widget(label, role).id)
        self.run_xdotool("mousemove", x, y, "click", button)

    def fill(self, label: Label, text: str) -> None:
        """Replace a field's text."""
        self._call_robot("set_text", self.find_widget(label, state="editable").id, text)

    def type_text(self, text: str) -> None:
        """Type `text`. Without a window manager, it goes to the window under the pointer."""
        self.run_xdotool("type", "--", text)

    def press_keys(self, *keys: str) -> None:
        """Press `keys`, in xdotool's notation, such as `ctrl+a` and `Return`."""
        self.run_xdotool("key", *keys)

    @contextmanager
    def hold_keys(self, keys: str) -> Iterator[None]:
        """Hold `keys` down, because Wayland rejects a popup that opens after their release."""
        self.run_xdotool("keydown", keys)
        try:
            yield
        finally:
            self.run_xdotool("keyup", keys)

    def run_xdotool(self, *arguments: object) -> None:
        self._call_robot("run_xdotool", *map(str, arguments))

    def save_screenshot(self, path: str | Path) -> None:
        self._call_robot("save_screenshot", "/tmp/screenshot.png")
        source = Path(f"/proc/{self._robot.pid}/root/tmp/screenshot.png")
        shutil.copyfile(source, path)

    def _call_robot(self, *call: object) -> Any:
        assert self._robot.stdin
        assert self._robot.stdout
        print(json.dumps(call), file=self._robot.stdin, flush=True)
        response = json.loads(self._robot.stdout.readline())
        if "error" in response:
            raise RuntimeError(f"{call} failed: {response['error']}")
        return response["result"]
