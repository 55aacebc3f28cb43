"""The GurtOS app on a virtual display, timed from the last key until AT-SPI shows the result."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from bench.interfaces.fixture import QUESTION, Feature, FeatureTimer, FeatureTimers, Fixture
from bench.measuring import time_call
from bench.samples import create_directory
from tools.desktop.screen import Label, Screen
from tools.desktop.session import Session
from tools.scratch.box import ScratchBox

_OLD_TASK = "t000000000"
_UNDONE = "This task was undone"


@contextmanager
def open_session(box: ScratchBox) -> Iterator[Session]:
    with Session(create_directory(), box) as session:
        # Cache bytecode as an installed app does. The checkout is read-only in the session.
        session.environment["PYTHONPYCACHEPREFIX"] = f"{session.directory}/user/bytecode"
        session.screen.program = "org.gurtos.App"
        session.run("gsettings", "set", "org.gnome.desktop.interface", "enable-animations", "false")
        yield session


def focus_window(screen: Screen) -> None:
    screen.run_xdotool(
        "search", "--sync", "--onlyvisible", "--name", "^GurtOS$", "windowfocus", "--sync"
    )


@contextmanager
def open_timers(fixture: Fixture) -> Iterator[FeatureTimers]:
    with open_session(fixture.box) as session:
        app = _App(fixture, session)
        undo = app.create_decision_timer("alt+u", re.compile("cannot be redone"), _UNDONE)
        yield {
            Feature.TASKS: lambda _: app.time_launch(),
            Feature.BASELINE: lambda _: time_call(session.screen.list_widgets),
            Feature.FOLDER_TASK: lambda _: app.time_task(),
            Feature.DIFF: app.time_diff,
            Feature.KEEP: lambda _: app.time_key_press("alt+k", "The changes are in your folder"),
            Feature.UNKEEP: app.create_decision_timer(
                "alt+e", re.compile("goes back"), "Your folder has not changed"
            ),
            Feature.UNDO: undo,
            Feature.UNDO_LAYER: undo,
            Feature.STREAM: app.time_question,
            Feature.APPROVE: lambda _: app.time_approval(),
            Feature.SETTINGS: lambda _: app.open_settings_and_quit(),
        }


class _App:
    def __init__(self, fixture: Fixture, session: Session) -> None:
        self._fixture, self._session, self._screen = fixture, session, session.screen

    def time_until_shown(self, label: Label) -> float:
        return time_call(self._screen.find_widget, label)

    def time_key_press(self, key: str, outcome: Label) -> float:
        return time_call(self._screen.press_keys, key) + self.time_until_shown(outcome)

    def time_launch(self) -> float:
        self._program = self._session.start("gurtos-app")
        focus_seconds = time_call(focus_window, self._screen)
        return focus_seconds + time_call(self._screen.find_widget, re.compile("."), "list item")

    def time_task(self) -> float:
        screen = self._screen
        self._open("--new", str(self._fixture.directory))
        screen.find_widget("Describe the work", state="focused")
        screen.fill("Describe the work", self._fixture.edit_script)
        self.time_key_press("alt+a", "Claude Code")
        screen.press_keys("End", "Return")
        screen.wait_until_hidden("Claude Code")
        return self.time_key_press("ctrl+Return", "Keep changes")

    def time_diff(self, task: str) -> float:
        self._open("--task", _OLD_TASK)
        self.time_until_shown(_UNDONE)
        return self._open("--task", task) + self.time_until_shown(re.compile("edited$"))

    def create_decision_timer(self, key: str, confirmation: Label, outcome: Label) -> FeatureTimer:
        def time_decision(task: str) -> float:
            self._open("--task", task)
            self._screen.wait_until_hidden(outcome)
            self._screen.find_widget("Undo task…", state="sensitive")
            self.time_key_press(key, confirmation)
            return self.time_key_press("alt+u", outcome)

        return time_decision

    def time_question(self, task: str) -> float:
        self._open("--task", task)
        self.time_until_shown("Approve")
        return self._fixture.time_approval(task) + self.time_until_shown(QUESTION)

    def time_approval(self) -> float:
        return time_call(self._screen.press, "Approve") + time_call(
            self._screen.wait_until_hidden, "Approve"
        )

    def open_settings_and_quit(self) -> float:
        """A running app would keep redrawing itself while the other interfaces are timed."""
        elapsed = self._open("--settings") + self.time_until_shown("Permissions")
        self._program.stop()
        return elapsed

    def _open(self, *arguments: str) -> float:
        return time_call(self._session.run, "gurtos-app", *arguments)
