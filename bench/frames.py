"""The longest main loop stall of the GurtOS app, with 10,000 tasks and 5,000 files."""

import time
from collections.abc import Callable
from functools import partial

from bench.interfaces.app import focus_window, open_session
from bench.measuring import Table, format_duration
from bench.samples import add_history, create_sample_directory, start_box
from tools.desktop.session import Program
from tools.desktop.tree import PYTHON

# Runs the real app, and prints the CPU time of each main loop iteration over 4 ms.
_INSTRUMENTED_APP = """
import runpy, time
from gi.repository import GLib

def watch(last=[0.0]):
    now = time.thread_time()
    if last[0] and now - last[0] > 0.004:
        print("stall", now - last[0], flush=True)
    last[0] = now
    return True

GLib.timeout_add(2, watch, priority=GLib.PRIORITY_HIGH)
runpy.run_module("desktop.app", run_name="__main__")
"""
_CREATE_FILES_SCRIPT = "for n in $(seq 5000); do echo $n > $n.txt; done; seq 250000 > z.txt"
_QUIET_SECONDS = 1


def run_benchmark() -> Table:
    yield "Work", "Longest turn"
    with start_box("btrfs") as box:
        directory = create_sample_directory("btrfs", 0, 0)
        large, small = (
            box.complete_task(script, folder=directory)
            for script in (_CREATE_FILES_SCRIPT, "echo 1 > a")
        )
    add_history(box, 10_000, 5)
    with box, open_session(box) as session:
        app, screen = session.start(PYTHON, "-c", _INSTRUMENTED_APP), session.screen
        focus_window(screen)
        show = partial(session.run, "gurtos-app", "--task")
        _measure_longest_stall(app, partial(show, small))
        yield "Starting, with 10,000 tasks", _format_longest_stall(app.output)

        def scroll_at(x: int) -> None:
            screen.run_xdotool("mousemove", x, 400, "click", "--repeat", 100, "--delay", 50, 5)

        def search_for(text: str, *keys: str) -> None:
            screen.press_keys(*keys)
            screen.type_text(text)

        actions: dict[str, Callable[[], object]] = {
            "Opening an empty task": partial(show, "t000000001"),
            "Scrolling the tasks": partial(scroll_at, 150),
            "Searching all 10,000": partial(search_for, "task 77", "ctrl+f"),
            "A task with 5,000 files": partial(show, large),
            "The list of all its files": partial(screen.press_keys, "alt+s"),
            "Scrolling that list": partial(scroll_at, 700),
            "Searching that list": partial(search_for, "z.txt", "ctrl+a"),
            "A file of 250,000 new lines": partial(screen.press_keys, "Return"),
            "Scrolling those lines": partial(scroll_at, 700),
        }
        for name, action in actions.items():
            yield name, _measure_longest_stall(app, action)
        screen.find_widget("z.txt", "grouping")


def _measure_longest_stall(app: Program, action: Callable[[], object]) -> str:
    """Run `action`, and format the longest stall until none occurs for `_QUIET_SECONDS`."""
    offset, output = len(app.output), None
    action()
    while output != (output := app.output[offset:]):
        time.sleep(_QUIET_SECONDS)
    return _format_longest_stall(output)


def _format_longest_stall(output: str) -> str:
    stalls = [
        float(line.removeprefix("stall "))
        for line in output.splitlines()
        if line.startswith("stall ")
    ]
    return format_duration(max(stalls)) if stalls else "Under 4 ms"
