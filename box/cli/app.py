"""Runs one command, and maps its result or exception to output and an exit code."""

import io
import os
import sys
from collections.abc import Sequence

from box.cli import terminal
from box.cli.command import Command, CommandContext
from box.cli.exits import ExitCode, get_exit_code
from box.cli.parser import parse_command_line
from box.cli.views import format_error
from box.errors import BoxError


def run_command(argv: Sequence[str]) -> int:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="surrogateescape")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _dispatch_command(argv)
    except KeyboardInterrupt:
        terminal.print_stderr([])
        return ExitCode.INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitCode.PIPE_CLOSED


def _dispatch_command(argv: Sequence[str]) -> int:
    try:
        command, arguments = parse_command_line(argv)
    except BoxError as error:
        return _report_error(CommandContext(as_json="--json" in argv), error)
    context = CommandContext(
        as_json=arguments.pop("json", False), local=arguments.pop("local", False)
    )
    if not command.uses_api:
        return _run_local_command(command)
    try:
        return command.handler(context, **arguments) or ExitCode.OK
    except BoxError as error:
        return _report_error(context, error)
    except BrokenPipeError:
        raise
    except OSError as error:
        prefix = f"{error.filename}: " if error.filename else ""
        return _report_error(context, BoxError("file_error", f"{prefix}{error.strerror}."))


def _run_local_command(command: Command) -> int:
    try:
        return command.handler() or ExitCode.OK
    except BoxError as error:
        terminal.print_stderr(*format_error(error))
        return ExitCode.FAILED


def _report_error(context: CommandContext, error: BoxError) -> int:
    context.print_result(error.body, [])
    terminal.print_stderr(*format_error(error))
    return get_exit_code(error)
