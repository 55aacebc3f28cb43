"""Interactive prompts."""

import os
import select
import sys
import termios
from collections.abc import Callable, Sequence
lazy import getpass

from box.cli import terminal
from box.cli.exits import DeclinedError, UsageError
from box.cli.text import Line, bold, cyan, render_line

_POLL_INTERVAL_SECONDS = 0.1
_MAX_TERMINAL_LINE_BYTES = 4095


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def prompt_choice(
    question: str, choices: Sequence[str], *, is_cancelled: Callable[[], bool] = lambda: False
) -> str | None:
    """Return the first choice that starts with the reply; None on EOF or if `is_cancelled()`."""
    prompt = [bold(question), " "]
    for choice in choices:
        prompt += [" [", cyan(choice[0]), f"]{choice[1:]}"]
    while (reply := _read_line([*prompt, ": "], is_cancelled)) is not None:
        if reply and (matches := [choice for choice in choices if choice.startswith(reply)]):
            return matches[0]
    return None


def require_confirmation(question: str, script_hint: str) -> None:
    """Raise `DeclinedError` unless the user replies yes.

    Without a terminal, raise `UsageError` with `script_hint`, which names the option to use.
    """
    if not is_interactive():
        raise UsageError(f"There is no terminal to ask on. {script_hint}")
    if _read_line([bold(question), " [y/N]: "]) not in ("y", "yes"):
        raise DeclinedError


def read_secret(prompt: str) -> str:
    """Read from a hidden prompt or stdin. Arguments are visible in `ps` and shell history."""
    if sys.stdin.isatty():
        secret = _prompt_for_secret(prompt)
    else:
        secret = decode_secret(sys.stdin.buffer.read(), "Standard input")
    if not secret:
        raise UsageError("Nothing was entered, so nothing was changed.")
    return secret


def decode_secret(data: bytes, source_name: str) -> str:
    """Decode `data` as UTF-8, without its byte order mark and surrounding whitespace."""
    try:
        return data.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise UsageError(f"{source_name} is not UTF-8 text. Save it as UTF-8.") from None


def _prompt_for_secret(prompt: str) -> str:
    try:
        secret = getpass.getpass(f"{prompt}: ")
    except EOFError:
        return ""
    except UnicodeDecodeError:
        raise UsageError("The terminal sent text that is not UTF-8.") from None
    if len(os.fsencode(secret)) >= _MAX_TERMINAL_LINE_BYTES:
        raise UsageError(
            f"A terminal truncates a line at {_MAX_TERMINAL_LINE_BYTES} bytes. "
            "Pass the value on standard input instead."
        )
    return secret.strip()


def _read_line(prompt: Line, is_cancelled: Callable[[], bool] = lambda: False) -> str | None:
    # Discard type-ahead, so that it cannot answer a prompt that the user has not seen.
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    sys.stderr.write(render_line(prompt, colour=terminal.supports_colour(sys.stderr)))
    sys.stderr.flush()
    while not select.select([sys.stdin], [], [], _POLL_INTERVAL_SECONDS)[0]:
        if is_cancelled():
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
            terminal.print_stderr([])
            return None
    reply = os.read(sys.stdin.fileno(), 4096)
    if not reply.endswith(b"\n"):
        terminal.print_stderr([])
        return None
    return os.fsdecode(reply).strip().lower()
