"""Runs the programs that builds and VMs need, and reports their failures."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

type Command = Sequence[str | Path]


class ToolError(Exception):
    """An error that is reported by its message alone, without a traceback."""


def get_last_lines(text: str) -> str:
    return "\n".join(text.splitlines()[-30:])


def run(command: Command, log: Path | None = None) -> str:
    """Run `command` and return its output, which is also streamed to `log` if that is given."""
    if log:
        with log.open("wb") as stream:
            status = subprocess.call(
                command, stdin=subprocess.DEVNULL, stdout=stream, stderr=subprocess.STDOUT
            )
        output = error_output = log.read_text(errors="replace")
    else:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        status, output, error_output = (
            result.returncode,
            result.stdout,
            result.stdout + result.stderr,
        )
    if status:
        log_hint = f" The complete output is in {log}." if log else ""
        raise ToolError(
            f"{get_last_lines(error_output)}\nThe command exited with status {status}.{log_hint}"
        )
    return output


def print_status(message: str) -> None:
    print(message, flush=True)


def exit_on_failure(main: Callable[[], None]) -> None:
    try:
        main()
    except ToolError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
