"""Command-line parsing, help and shell completion.

The command name is resolved here, and argparse parses only that command's arguments. Subparsers
cannot take options between positional arguments, and their errors repeat an unknown word, which
may be a secret.
"""

import argparse
import os
import re
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any
lazy import difflib

lazy import argcomplete

from box import __version__
from box.cli import local, terminal
from box.cli.command import Argument, Command, CommandContext, Completer, declare_flag
from box.cli.commands import (
    access,
    approvals,
    apps,
    backup,
    completion,
    log,
    reset,
    review,
    run,
    settings,
    status,
    tasks,
    update,
    vault,
    webhook,
    workspaces,
)
from box.cli.exits import UsageError
from box.errors import BoxError
from box.formatting import escape_single_line

_SECTIONS = {
    "Tasks": [*run.commands, *tasks.commands, *review.commands, *approvals.commands],
    "Workspaces": [*workspaces.commands],
    "The box": [
        *status.commands,
        *log.commands,
        *vault.commands,
        *settings.commands,
        *apps.commands,
        *webhook.commands,
        *access.commands,
        *update.commands,
        *backup.commands,
        *reset.commands,
    ],
    "This computer": [
        *completion.commands,
        Command("serve", local.run_service, (), uses_api=False),
        Command("doctor", local.check_requirements, (), uses_api=False),
        Command("log verify", local.verify_event_log, (), uses_api=False),
    ],
}
_INTRODUCTION = """\
Agents work on a copy. Nothing they do is final until you say so.

  box run "Rename the receipts by date" ~/Documents/receipts --budget 0.50
"""
_EPILOG = "An id may be shortened to a unique prefix. `box COMMAND --help` describes a command."
COMMANDS = {command.name: command for section in _SECTIONS.values() for command in section}

_HELP_OPTION = Argument(("-h", "--help"), {"action": "help", "help": "show this help"}, None)
_VERSION_OPTION = Argument(
    ("--version",), {"action": "version", "version": f"box {__version__}"}, None
)
_GLOBAL_OPTIONS = (
    declare_flag("--json", help="print the result as JSON"),
    declare_flag("--local", help="use this computer's box, even if connected to another"),
)
_VALUELESS_ACTIONS = ("help", "version", "store_true", "store_const")


def parse_command_line(argv: Sequence[str]) -> tuple[Command, dict[str, Any]]:
    """Return the command that `argv` names, and its arguments by destination.

    Raises `UsageError` for invalid arguments, and `SystemExit` after printing help.
    """
    if "_ARGCOMPLETE" in os.environ:
        argcomplete.autocomplete(_build_completion_parser(), always_complete_options=False)
    if argv[:1] == ["help"]:
        argv = [*argv[1:], "--help"]
    name, global_flags, remaining = _split_command_name(argv)
    parser = _build_parser(name)
    try:
        namespace, extras = parser.parse_known_intermixed_args(remaining)
    except argparse.ArgumentError as error:
        raise _create_usage_error(name, _describe_argument_error(name, error)) from None
    if extras:
        raise _create_usage_error(name, _describe_extra_arguments(extras))
    if not name:
        parser.print_help()
        parser.exit()
    return COMMANDS[name], vars(namespace) | global_flags


def _split_command_name(argv: Sequence[str]) -> tuple[str, dict[str, bool], Sequence[str]]:
    """Return (command name or "", global flags that precede it, remaining arguments)."""
    name, global_flags = "", {}
    for index, word in enumerate(argv):
        subcommands = _list_subcommands(name)
        if subcommands and any(word in option.names for option in _GLOBAL_OPTIONS):
            global_flags[word.removeprefix("--")] = True
        elif not subcommands or word.startswith("-"):
            return name, global_flags, argv[index:]
        elif word in subcommands:
            name = subcommands[word].name
        else:
            raise _create_usage_error(name, _describe_unknown_command(name, word))
    return name, global_flags, []


def _list_subcommands(name: str) -> dict[str, Command]:
    """Return the direct subcommands of `name` by their last word. The root's name is ""."""
    split_names = ((command.name.rpartition(" "), command) for command in COMMANDS.values())
    return {word: command for (parent, _, word), command in split_names if parent == name}


def _list_arguments(name: str) -> list[Argument]:
    if not name:
        return [_HELP_OPTION, _VERSION_OPTION, *_GLOBAL_OPTIONS]
    command = COMMANDS[name]
    return [_HELP_OPTION, *command.arguments, *(_GLOBAL_OPTIONS if command.uses_api else ())]


def _build_parser(name: str) -> argparse.ArgumentParser:
    subcommands = _list_subcommands(name)
    epilog: str | None
    if name:
        description = COMMANDS[name].handler.__doc__
        epilog = _format_section("commands", subcommands.items()) if subcommands else None
    else:
        description, epilog = _format_root_description(), _EPILOG
    formatter = argparse.RawDescriptionHelpFormatter if subcommands else argparse.HelpFormatter
    # Without a width, and with colour, every command would import shutil and the colour themes.
    help_width = (terminal.get_size(sys.stdout).columns if sys.stdout.isatty() else 80) - 2
    parser = argparse.ArgumentParser(
        prog=_format_program_name(name),
        usage=None if name else "box COMMAND ...",
        description=description,
        epilog=epilog,
        formatter_class=partial(formatter, width=help_width),
        color=False,
        add_help=False,
        allow_abbrev=False,
        exit_on_error=False,
    )
    _add_arguments(parser, name)
    return parser


def _build_completion_parser() -> argparse.ArgumentParser:
    """Return a parser of all commands, which argcomplete needs as a tree of subparsers."""

    def populate_parser(parser: argparse.ArgumentParser, name: str) -> None:
        _add_arguments(parser, name)
        if subcommands := _list_subcommands(name):
            subparsers = parser.add_subparsers()
            for word, command in subcommands.items():
                child = subparsers.add_parser(word, help=_get_summary(command), add_help=False)
                populate_parser(child, command.name)

    root = argparse.ArgumentParser(prog="box", add_help=False)
    populate_parser(root, "")
    return root


def _add_arguments(parser: argparse.ArgumentParser, name: str) -> None:
    for argument_spec in _list_arguments(name):
        names, options, completer = argument_spec
        # A subparser's default would overwrite a global flag that precedes the command.
        if argument_spec in _GLOBAL_OPTIONS:
            options = options | {"default": argparse.SUPPRESS}
        action = parser.add_argument(*names, **options)
        if completer:
            vars(action)["completer"] = partial(_run_completer, completer)


def _run_completer(
    completer: Completer, parsed_args: argparse.Namespace, **_: object
) -> dict[str, str]:
    try:
        candidates = completer(CommandContext(local="local" in parsed_args), parsed_args)
    except BoxError:
        return {}
    return {
        word: escape_single_line(text)
        for word, text in candidates.items()
        if word == escape_single_line(word)
    }


def _create_usage_error(name: str, message: str) -> UsageError:
    return UsageError(f"{message} See `{_format_program_name(name)} --help`.")


def _describe_unknown_command(parent: str, word: str) -> str:
    subcommands = _list_subcommands(parent)
    names = [subcommands[match].name for match in difflib.get_close_matches(word, subcommands, 1)]
    if parent and not names:
        names = [parent, *(command.name for command in subcommands.values())]
    suggestions = " or ".join(f"`box {name}`" for name in names)
    return f"There is no such command{f'; did you mean {suggestions}?' if names else '.'}"


def _describe_argument_error(name: str, error: argparse.ArgumentError) -> str:
    for names, options, _ in _list_arguments(name):
        # argparse's own message for `--flag=VALUE` would repeat the value.
        if error.argument_name == "/".join(names) and options.get("action") in _VALUELESS_ACTIONS:
            return f"Option {names[-1]} takes no value."
    message = str(error)
    return f"{message[0].upper()}{message[1:]}."


def _describe_extra_arguments(extras: Iterable[str]) -> str:
    """Name the first unknown option in `extras`. Values are omitted, since they may be secrets."""
    for word in extras:
        if re.fullmatch(r"--?[a-z][a-z-]*", option := word.partition("=")[0]):
            return f"Unknown option {option}."
    return "Too many arguments."


def _format_program_name(name: str) -> str:
    return f"box {name}".rstrip()


def _format_root_description() -> str:
    sections = (
        _format_section(
            title,
            ((item.name, item) for item in commands if " " not in item.name or not item.uses_api),
        )
        for title, commands in _SECTIONS.items()
    )
    return "\n".join([_INTRODUCTION, *sections])


def _format_section(title: str, commands: Iterable[tuple[str, Command]]) -> str:
    rows = (f"  {label:<12}{_get_summary(command)}" for label, command in commands)
    return "\n".join([f"{title}:", *rows, ""])


def _get_summary(command: Command) -> str:
    return (command.handler.__doc__ or "").partition("\n")[0].removesuffix(".")
