"""Output to stdout and stderr: colour, paging and the progress spinner."""

import itertools
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO
lazy import subprocess

from box.cli.text import Line, cyan, dim, render_line, truncate_line, wrap_line

_SPINNER_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAME_SECONDS = 0.1
_SPINNER_DELAY_SECONDS = 0.3
_ERASE_LINE = "\r\x1b[K"

_lock = threading.RLock()
_progress_is_shown = False


def supports_ansi(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def supports_colour(stream: TextIO) -> bool:
    return supports_ansi(stream) and not os.environ.get("NO_COLOR")


def get_size(stream: TextIO) -> os.terminal_size:
    size = os.get_terminal_size(stream.fileno())
    return size if size.columns and size.lines else os.terminal_size((80, 24))


def get_column_count() -> int | None:
    return get_size(sys.stdout).columns if sys.stdout.isatty() else None


def print_lines(lines: Iterable[Line], stream: TextIO | None = None) -> None:
    """Write `lines` to `stream`, by default stdout."""
    stream = stream or sys.stdout
    text = _render_lines(lines, stream)
    with _lock:
        _erase_progress()
        stream.write(text)
        stream.flush()


def print_stderr(*lines: Line) -> None:
    """Write progress, a hint or an error to stderr."""
    print_lines(lines, sys.stderr)


def page_lines(lines: Iterable[Line]) -> bool:
    """Print `lines`, through the pager if they exceed the terminal. Return True if paged."""
    lines = list(lines)
    pager = os.environ.get("BOX_PAGER", os.environ.get("PAGER", "less"))
    if not (pager and supports_ansi(sys.stdout) and len(lines) > get_size(sys.stdout).lines - 3):
        print_lines(lines)
        return False
    text = _render_lines(lines, sys.stdout).encode(sys.stdout.encoding, "backslashreplace")
    environment = {**os.environ, "LESS": os.environ.get("LESS", "-FX") + " -R"}
    # The pager handles Ctrl-C. Exiting before it would leave the terminal in raw mode.
    previous_handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        process = subprocess.run(pager, shell=True, input=text, env=environment)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    if process.returncode in (126, 127):
        print_lines(lines)
    return True


@contextmanager
def show_progress(
    label: str | Callable[[], Line], *, start_time: float | None = None
) -> Iterator[None]:
    """Show a spinner with `label` and the elapsed time, after `_SPINNER_DELAY_SECONDS`."""
    if not supports_ansi(sys.stderr):
        yield
        return
    finished, origin = threading.Event(), start_time or time.monotonic()

    def animate_spinner() -> None:
        global _progress_is_shown
        finished.wait(_SPINNER_DELAY_SECONDS)
        for frame in itertools.cycle(_SPINNER_FRAMES):
            minutes, seconds = divmod(int(time.monotonic() - origin), 60)
            parts = [label] if isinstance(label, str) else label()
            with _lock, suppress(OSError):
                if finished.is_set():
                    return
                line = [cyan(f"{frame} "), *parts, dim(f"  {minutes}:{seconds:02}")]
                truncated = truncate_line(line, get_size(sys.stderr).columns - 1)
                _progress_is_shown = True
                sys.stderr.write(
                    _ERASE_LINE + render_line(truncated, colour=supports_colour(sys.stderr))
                )
                sys.stderr.flush()
            if finished.wait(_FRAME_SECONDS):
                return

    threading.Thread(target=animate_spinner, daemon=True).start()
    try:
        yield
    finally:
        with _lock:
            finished.set()
            _erase_progress()


def _erase_progress() -> None:
    global _progress_is_shown
    if _progress_is_shown:
        _progress_is_shown = False
        sys.stderr.write(_ERASE_LINE)
        sys.stderr.flush()


def _render_lines(lines: Iterable[Line], stream: TextIO) -> str:
    colour = supports_colour(stream)
    if stream.isatty():
        max_width = get_size(stream).columns
        lines = (piece for line in lines for piece in wrap_line(line, max_width))
    return "".join(render_line(line, colour=colour) + "\n" for line in lines)
