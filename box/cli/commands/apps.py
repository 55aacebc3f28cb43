"""Commands that list, enable and disable apps."""

from collections.abc import Iterator, Sequence

from box.cli.command import CommandContext, CommandRegistry, declare_argument
from box.cli.text import Line, bold, dim, format_paragraph, green, yellow
from box.client import models

commands = CommandRegistry()


def _complete_apps(context: CommandContext, arguments: object) -> dict[str, str]:
    return {app.id: app.name for app in context.client.apps()}


_APP_ARGUMENT = declare_argument("app", metavar="APP", completer=_complete_apps)


@commands.register_command("apps")
def list_apps(context: CommandContext) -> None:
    """List, enable or disable the apps that provide tools to tasks."""
    apps = context.client.apps()
    context.print_result(apps, _format_apps(apps))


@commands.register_command("apps enable", _APP_ARGUMENT)
def enable_app(context: CommandContext, app: str) -> None:
    """Enable an app, so that tasks can use its tools."""
    updated = context.client.switch_app(app.lower(), enabled=True)
    context.print_result(updated, _format_apps([updated]))


@commands.register_command("apps disable", _APP_ARGUMENT)
def disable_app(context: CommandContext, app: str) -> None:
    """Disable an app."""
    updated = context.client.switch_app(app.lower(), enabled=False)
    context.print_result(updated, _format_apps([updated]))


def _format_apps(apps: Sequence[models.apps.AppInfo]) -> Iterator[Line]:
    for app in apps:
        state_label = green("  on") if app.enabled else dim("  off")
        yield [bold(app.id), state_label, yellow("  test mode" if app.test_mode else "")]
        yield from format_paragraph(app.description, "  ")
        for tool in app.tools:
            yield [dim("  • "), tool.name, dim("  needs your OK" if tool.needs_approval else "")]
