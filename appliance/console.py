"""Line-based I/O on the screen and the serial port simultaneously."""

import os
import select
import termios
import tty
from contextlib import suppress
from pathlib import Path
from typing import Self

# Clears the screen and its scrollback buffer.
_CLEAR_SCREEN = "\x1b[H\x1b[2J\x1b[3J"


class Console:
    def __init__(self, terminals: list[int]) -> None:
        self._terminals = terminals

    @classmethod
    def open_kernel_consoles(cls) -> Self:
        terminals = []
        for name in Path("/sys/class/tty/console/active").read_text().split():
            # The kernel lists a serial port even if the machine has none.
            with suppress(OSError):
                terminal = os.open(f"/dev/{name}", os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
                if os.isatty(terminal):
                    terminals.append(terminal)
        return cls(terminals)

    def write_lines(self, *lines: str, end: str = "\n") -> None:
        # Disk models and labels are untrusted, so replace control characters.
        sanitized_lines = ("".join(c if c.isprintable() else "?" for c in line) for line in lines)
        self._write_to_terminals("\n".join(sanitized_lines) + end)

    def replace_screen(self, lines: list[str]) -> None:
        """Clear the screen, then write `lines`."""
        self._write_to_terminals(_CLEAR_SCREEN)
        self.write_lines(*lines)

    def wait_for_enter(self, timeout: float) -> bool:
        ready = select.select(self._terminals, [], [], timeout)[0]
        if ready and not os.read(ready[0], 4096):
            raise EOFError("A console terminal was disconnected.")
        return bool(ready)

    def _write_to_terminals(self, text: str) -> None:
        for terminal in self._terminals:
            # A blocked terminal must not delay the others.
            with suppress(BlockingIOError):
                os.write(terminal, text.encode())

    def read_line(self, prompt: str, *, secret: bool = False, timeout: float | None = None) -> str:
        """Write `prompt`, and return the next line from any terminal, or "" on timeout."""
        self._reset_input(echo=not secret)
        self.write_lines(prompt, end=" ")
        ready = select.select(self._terminals, [], [], timeout)[0]
        line = os.read(ready[0], 4096).decode(errors="replace").strip() if ready else ""
        if secret:
            self._reset_input(echo=True)
            self.write_lines("")
        else:
            Console([other for other in self._terminals if other not in ready[:1]]).write_lines(
                line
            )
        return line

    def _reset_input(self, *, echo: bool) -> None:
        """Set the echo mode, and discard pending input."""
        for terminal in self._terminals:
            modes = termios.tcgetattr(terminal)
            modes[tty.LFLAG] = modes[tty.LFLAG] & ~termios.ECHO | (termios.ECHO if echo else 0)
            termios.tcsetattr(terminal, termios.TCSANOW, modes)
            termios.tcflush(terminal, termios.TCIFLUSH)
