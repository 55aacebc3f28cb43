"""Commands that show and change the settings and the owner."""

import os
import re
from collections.abc import Mapping
from typing import Any

from box import formatting
from box.cli import terminal
from box.cli.command import CommandContext, CommandRegistry, declare_argument, declare_flag
from box.cli.exits import UsageError
from box.cli.resolvers import resolve_directory
from box.cli.text import dim, format_table, yellow
from box.client import models
from box.errors import NotFound

commands = CommandRegistry()

_BOOLEAN_WORDS = dict.fromkeys(("on", "yes", "true"), True) | dict.fromkeys(
    ("off", "no", "false"), False
)


def _complete_settings(context: CommandContext, arguments: object) -> dict[str, str]:
    return {
        key: _format_value(key, value)
        for key, value in context.client.settings().model_dump().items()
    }


@commands.register_command(
    "settings",
    declare_argument(
        "key", metavar="KEY", nargs="?", completer=_complete_settings, help="default: show all"
    ),
    declare_argument(
        "values", metavar="VALUE", nargs="*", help="the new value, or a list's entries"
    ),
    declare_argument(
        "--add", dest="operation", action="store_const", const="add", help="add entries to a list"
    ),
    declare_argument(
        "--remove",
        dest="operation",
        action="store_const",
        const="remove",
        help="remove entries from a list",
    ),
    declare_flag("--reset", help="restore the default"),
)
def manage_settings(
    context: CommandContext, key: str | None, values: list[str], operation: str | None, reset: bool
) -> None:
    """Show or change settings.

    For example: box settings agentFolders --add ~/Documents
    """
    if (reset and (values or key is None)) or (operation and not values):
        raise UsageError("--add and --remove take a KEY and values, and --reset takes only a KEY.")
    current = context.client.settings().model_dump()
    if key is not None:
        key = _resolve_setting_key(key, current)
        if reset or values:
            default = models.settings.Settings().model_dump()[key]
            value = (
                default if reset else _parse_value(context, key, current[key], values, operation)
            )
            current = context.client.change_settings({key: value}).model_dump()
        current = {key: current[key]}
    rows = ([name, _format_value(name, value)] for name, value in current.items())
    context.print_result(current, format_table(["SETTING", "VALUE"], rows, None)[1:])


def _resolve_setting_key(text: str, current: Mapping[str, object]) -> str:
    for key in current:
        if re.sub(r"[-_\s]", "", text.lower()) == key.lower():
            return key
    raise NotFound("no_such_setting", f"There is no setting {text!r}. `box settings` lists them.")


def _parse_value(
    context: CommandContext,
    key: str,
    current_value: object,
    words: list[str],
    operation: str | None,
) -> object:
    if isinstance(current_value, list):
        return _edit_list(context, key, current_value, words, operation)
    if operation:
        raise UsageError(f"{key} is not a list.")
    text = " ".join(words).strip()
    if isinstance(current_value, bool):
        return _BOOLEAN_WORDS.get(text.lower(), text)
    if isinstance(current_value, int) and re.fullmatch(r"-?[0-9]{1,18}", text):
        return int(text)
    return formatting.parse_dollars(text) if key.endswith("Cents") else text


def _edit_list(
    context: CommandContext,
    key: str,
    current_value: list[str],
    words: list[str],
    operation: str | None,
) -> object:
    is_directory_list = key == "agentFolders"
    if is_directory_list:
        entries = [resolve_directory(context, word) for word in words]
    else:
        entries = formatting.parse_hosts(" ".join(words))
    if operation != "remove":
        return list(dict.fromkeys([*current_value, *entries] if operation else entries))
    remaining = list(current_value)
    for entry in entries:
        stored = os.path.realpath(os.path.expanduser(entry)) if is_directory_list else entry.lower()
        if entry not in remaining and stored not in remaining:
            raise NotFound("no_such_entry", f"{key} does not contain {entry!r}.")
        remaining.remove(entry if entry in remaining else stored)
    if is_directory_list and not remaining:
        terminal.print_stderr(
            [yellow("With no list, agents may be given any folder in the owner's home.")]
        )
    return remaining


def _format_value(key: str, value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(value) or "(none)"
    if isinstance(value, bool):
        return "on" if value else "off"
    if key.endswith("Cents"):
        return f"{value} ({formatting.format_dollars(value)})"
    return "(not set)" if value is None else str(value)


@commands.register_command(
    "owner", declare_argument("user", metavar="USER", nargs="?", help="an account of the box")
)
def manage_owner(context: CommandContext, user: str | None) -> None:
    """Show or set the account that owns the box."""
    owner = context.client.owner() if user is None else context.client.set_owner(user)
    context.print_result(
        owner, [[owner.user or dim("There is no owner. `box owner USER` sets one.")]]
    )
