"""Declarations of commands and their arguments. A handler's docstring is its `--help`."""

import json
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

from box.cli import terminal
from box.cli.text import Line
from box.client import Client, Local


class CommandContext:
    """The global options and the API client; the first argument of every handler."""

    def __init__(self, *, as_json: bool = False, local: bool = False) -> None:
        self.as_json = as_json
        self._local = local

    @cached_property
    def client(self) -> Client:
        return Client(Local() if self._local else None)

    def print_result(self, value: object, lines: Iterable[Line], *, paged: bool = False) -> None:
        """Print `value` as JSON with `--json`, and `lines` otherwise."""
        if self.as_json:
            print(json.dumps(value, default=lambda model: model.model_dump()), flush=True)
        elif paged:
            terminal.page_lines(lines)
        else:
            terminal.print_lines(lines)


type Completer = Callable[[CommandContext, Any], dict[str, str]]
"""Takes the arguments parsed so far, and returns {candidate: description}."""


class Argument(NamedTuple):
    names: tuple[str, ...]
    options: dict[str, Any]
    completer: Completer | None


def declare_argument(*names: str, completer: Completer | None = None, **options: Any) -> Argument:
    """`names` and `options` are passed to argparse's `add_argument`."""
    return Argument(names, options, completer)


def declare_flag(*names: str, help: str) -> Argument:
    return declare_argument(*names, action="store_true", help=help)


class Command(NamedTuple):
    name: str
    """The words after `box`. `vault set` is a subcommand of `vault`."""
    handler: Callable[..., int | None]
    arguments: tuple[Argument, ...]
    uses_api: bool = True


class CommandRegistry(list[Command]):
    def register_command[Handler: Callable[..., int | None]](
        self, name: str, *arguments: Argument
    ) -> Callable[[Handler], Handler]:
        """Return a decorator that registers a handler as the command `name`.

        The handler takes the context and each argument by keyword, and may return an exit code.
        """

        def register_handler(handler: Handler) -> Handler:
            self.append(Command(name, handler, arguments))
            return handler

        return register_handler
