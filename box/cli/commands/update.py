"""Commands that update GurtOS."""

import time
from collections.abc import Iterator

from box import formatting
from box.cli import terminal, views
from box.cli.command import CommandContext, CommandRegistry, declare_argument, declare_flag
from box.cli.text import Line, bold, dim
from box.client import models
from box.errors import BoxError

commands = CommandRegistry()

_POLL_INTERVAL_SECONDS = 0.5
_RESTART_OPTION = declare_argument(
    "--restart",
    choices=["idle", "now", "never"],
    default="idle",
    help="when to restart; default: idle, which waits for running tasks",
)


@commands.register_command("update")
def show_update_status(context: CommandContext) -> None:
    """Show, install or roll back versions of GurtOS."""
    _print_state(context, context.client.update())


@commands.register_command("update check")
def check_for_update(context: CommandContext) -> None:
    """Check the feed for a newer version."""
    with terminal.show_progress("Checking"):
        result = context.client.act_on_update("check")
    if result.check_error:
        raise BoxError("check_failed", result.check_error)
    _print_state(context, result)


@commands.register_command(
    "update apply",
    declare_argument(
        "file", metavar="FILE", nargs="?", help="a .update file; default: the feed's newest"
    ),
    declare_flag("--retry", help="install the feed's version even if it was rolled back"),
    _RESTART_OPTION,
)
def apply_update(
    context: CommandContext, file: str | None, retry: bool, restart: models.update.Restart
) -> None:
    """Install a version in the inactive slot, and restart into it."""
    if file:
        with open(file, "rb") as stream, terminal.show_progress(f"Sending {file}"):
            state = context.client.update_from_file(
                iter(lambda: stream.read(1 << 20), b""), restart
            )
    else:
        state = context.client.act_on_update("retry" if retry else "apply", restart)
    _wait_for_update(context, state)


@commands.register_command("update rollback", _RESTART_OPTION)
def roll_back_update(context: CommandContext, restart: models.update.Restart) -> None:
    """Roll back to the previous version."""
    _wait_for_update(context, context.client.act_on_update("rollback", restart))


@commands.register_command(
    "update restart", declare_flag("--now", help="do not wait for running tasks, which fail")
)
def restart_machine(context: CommandContext, now: bool) -> None:
    """Restart the machine once no task is running."""
    _print_state(context, context.client.act_on_update("restart", "now" if now else "idle"))


@commands.register_command(
    "update feed",
    declare_argument("address", metavar="ADDRESS", help="the feed's URL, or `default`"),
)
def set_feed(context: CommandContext, address: str) -> None:
    """Set the address of the update feed."""
    _print_state(
        context, context.client.choose_feed(None if address.lower() == "default" else address)
    )


def _wait_for_update(context: CommandContext, state: models.update.Update) -> None:
    def format_progress() -> Line:
        progress = state.progress
        return [f"{progress.step.capitalize()} {progress.percent}%" if progress else ""]

    with terminal.show_progress(format_progress):
        while state.progress:
            time.sleep(_POLL_INTERVAL_SECONDS)
            state = context.client.update()
    if state.last and state.last.outcome == "failed":
        raise BoxError("update_failed", state.last.message)
    _print_state(context, state)


def _print_state(context: CommandContext, state: models.update.Update) -> None:
    context.print_result(state, _format_state(state))


def _format_state(state: models.update.Update) -> Iterator[Line]:
    yield from views.format_field(
        "Running", [state.running + (" (on trial)" if state.on_trial else "")]
    )
    if not state.supported:
        yield [dim("This box does not run on GurtOS. Update it the way you installed it.")]
        return
    yield from views.format_field("Other slot", [state.other or "Empty"])
    yield from views.format_field(
        "Feed", [state.feed or "None. `box update feed ADDRESS` sets one."]
    )
    if state.checked_at:
        result = state.check_error or state.available or "Nothing new"
        yield from views.format_field(
            "Checked", [f"{result} ({formatting.format_age(state.checked_at)})"]
        )
    if state.last:
        yield from views.format_field(
            "Last", [f"{state.last.message} ({formatting.format_age(state.last.at)})"]
        )
    if state.summary and not (state.last and state.summary == state.last.message):
        yield from ([], [bold(state.summary)])
