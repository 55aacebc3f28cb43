"""Commands that manage the vault's keys."""

import argparse
import re

from box import formatting
from box.cli import prompts
from box.cli.command import CommandContext, CommandRegistry, declare_argument
from box.cli.exits import UsageError
from box.cli.text import dim, format_table, green
from box.formatting.access import PROVIDERS

commands = CommandRegistry()


def _complete_key_names(context: CommandContext, arguments: object) -> dict[str, str]:
    stored = [key.name for key in context.client.vault()]
    return dict.fromkeys([*stored, *PROVIDERS], "")


_KEY_ARGUMENT = declare_argument(
    "name", metavar="NAME", completer=_complete_key_names, help="such as ANTHROPIC_API_KEY"
)


@commands.register_command("vault")
def list_keys(context: CommandContext) -> None:
    """List, set or remove API keys. Values are never shown."""
    keys = context.client.vault()
    rows = (
        [key.name, dim(formatting.format_age(key.set_at) if key.set_at else "in the file")]
        for key in keys
    )
    empty = [[dim("The vault is empty. `box vault set ANTHROPIC_API_KEY` adds a key.")]]
    context.print_result(keys, format_table(["NAME", "SET"], rows, None) if keys else empty)


@commands.register_command(
    "vault set", _KEY_ARGUMENT, declare_argument("misplaced", nargs="*", help=argparse.SUPPRESS)
)
def set_key(context: CommandContext, name: str, misplaced: list[str]) -> None:
    """Store a key, from a hidden prompt or standard input."""
    if misplaced or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise UsageError(
            "Give only the key's name, such as ANTHROPIC_API_KEY. Its value is read from a prompt "
            "or standard input, so that it stays out of the shell's history and the process list."
        )
    context.client.vault()  # Fail before the secret is typed, not after.
    key = context.client.set_key(name, prompts.read_secret(f"{name} (not shown)"))
    context.print_result(key, [[green("✓ Stored "), name]])


@commands.register_command("vault remove", _KEY_ARGUMENT)
def remove_key(context: CommandContext, name: str) -> None:
    """Delete a key."""
    context.print_result(context.client.remove_key(name), [[green("✓ Removed "), name]])
