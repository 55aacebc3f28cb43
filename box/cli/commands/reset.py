"""The factory reset command."""

import sys

from box.cli import prompts, terminal
from box.cli.command import CommandContext, CommandRegistry, declare_argument
from box.cli.exits import DeclinedError, UsageError
from box.cli.text import format_paragraph, green, red
from box.formatting.disk import AFTER_RESET, HOME_IS_NOT_SAVED, RESET_ERASES

commands = CommandRegistry()


@commands.register_command(
    "reset",
    declare_argument("--confirm", metavar="NAME", help="the box's name; default: ask for it"),
)
def reset_box(context: CommandContext, confirm: str | None) -> None:
    """Factory reset: erase everything on the box, /home included, and restart it.

    /home is not saved, by this or by `box backup`.
    """
    if context.client.disk().supported:
        backup_notice = f"`box backup FILE` saves the box's state, but {HOME_IS_NOT_SAVED}"
        terminal.print_stderr(*format_paragraph(RESET_ERASES, style=red))
        terminal.print_stderr(*format_paragraph(backup_notice), *format_paragraph(AFTER_RESET))
        if confirm is None:
            confirm = _prompt_for_name(context.client.settings().name or context.client.health().id)
    result = context.client.reset(confirm or "")
    context.print_result(
        result, [[green("✓ "), "The box restarts in a moment, and erases its data."]]
    )


def _prompt_for_name(name: str) -> str:
    if not prompts.is_interactive():
        raise UsageError("There is no terminal to ask on. Pass --confirm with the box's name.")
    terminal.print_stderr([], [f"The box's name is {name}."])
    print("Type it to erase the box: ", end="", file=sys.stderr, flush=True)
    if not (reply := sys.stdin.readline().strip()):
        raise DeclinedError
    return reply
