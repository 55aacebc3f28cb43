"""Take screenshots of the GurtOS app, with the same sample data as the portal's."""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from tools.desktop.session import Session
from tools.provider_mock.server import ProviderMock
from tools.scratch.box import ScratchBox
from tools.scratch.machine import isolate_process
from tools.screenshots import IMAGES, KEY, create_problem_tasks, create_sample_data

_VARIANTS = {
    "light": ("prefer-light", (1200, 800)),
    "dark": ("prefer-dark", (1200, 800)),
    "narrow": ("prefer-light", (380, 760)),
}
_SETTINGS = ("permissions", "keys", "budget", "devices", "updates", "disk")
# No signal reports that a window is drawn and that its animations have ended.
_RENDER_SECONDS = 2

type Screens = dict[str, list[str]]
"""Maps a screen's name to its arguments. One that starts with `|` is a button to press."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="DIR", help="capture every screen into DIR")
    output_directory = parser.parse_args().all
    (isolate_process() / "session").mkdir()
    with (
        ScratchBox(isolate_process() / "box") as box,
        ProviderMock(KEY).serve() as mock,
        Session(isolate_process() / "session", box) as session,
    ):
        session.screen.program = "org.gurtos.App"
        if output_directory:
            _capture_all(session, output_directory, {"empty": []})
        task = create_sample_data(box, mock)["task"].removeprefix("tasks/")
        if output_directory:
            _capture_all(
                session, output_directory, _list_screens(task, create_problem_tasks(box, mock))
            )
        else:
            with _run_app(session, "light"):
                _capture_screen(session, "light", ["--task", task], IMAGES / "app.png")
        print(session.output)


def _list_screens(task: str, problem_screens: dict[str, str]) -> Screens:
    return {
        "home": [],
        "task": ["--task", task],
        "undo": ["--undo", task],
        **{
            name: ["--task", path[6:]]
            for name, path in problem_screens.items()
            if path.startswith("tasks/")
        },
        "new": ["--new", "Documents/receipts"],
        **{f"settings-{page}": ["--settings", page] for page in _SETTINGS},
        "settings-code": ["--settings", "devices", "|Show Pairing Code"],
    }


def _capture_all(session: Session, directory: Path, screens: Screens) -> None:
    for variant in _VARIANTS:
        with _run_app(session, variant):
            for name, screen in screens.items():
                _capture_screen(session, variant, screen, directory / f"{variant}-{name}.png")


@contextmanager
def _run_app(session: Session, variant: str) -> Iterator[None]:
    app = session.start("gurtos-app", ADW_DEBUG_COLOR_SCHEME=_VARIANTS[variant][0])
    session.wait_for_name("org.gurtos.App")
    yield
    app.stop()


def _capture_screen(session: Session, variant: str, screen: list[str], file: Path) -> None:
    session.run("gurtos-app", *(part for part in screen if part[0] != "|"))
    title = "^GurtOS Settings$" if "--settings" in screen else "^GurtOS$"
    size = _VARIANTS[variant][1]
    window = ("search", "--sync", "--onlyvisible", "--name", title)
    session.screen.run_xdotool(*window, "windowsize", *size, "windowraise", "windowfocus")
    session.screen.run_xdotool("mousemove", 1279, 0)
    for label in (part[1:] for part in screen if part[0] == "|"):
        session.screen.press(label)
    time.sleep(_RENDER_SECONDS)
    session.screen.save_screenshot(file)
    # With no compositor, GTK draws a plain frame in place of the shadow.
    Image.open(file).crop((5, 5, size[0] - 5, size[1] - 5)).save(file, optimize=True)
    session.screen.press_keys("Escape")


if __name__ == "__main__":
    main()
