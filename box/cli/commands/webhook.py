"""Commands that configure the notification webhook."""

import argparse

from box.cli import prompts, views
from box.cli.command import CommandContext, CommandRegistry, declare_argument
from box.cli.exits import UsageError
from box.cli.text import dim, green
from box.client import Remote, models

commands = CommandRegistry()


@commands.register_command("webhook")
def show_webhook(context: CommandContext) -> None:
    """Show, set or test the notification webhook."""
    webhook = context.client.webhook()
    lines = [
        *views.format_field("Sends to", [webhook.host]),
        *views.format_field("Links open", [webhook.portal]),
    ]
    context.print_result(
        webhook, lines or [[dim("No webhook is set. `box webhook set` adds one.")]]
    )


@commands.register_command(
    "webhook set",
    declare_argument("misplaced", nargs="*", help=argparse.SUPPRESS),
    declare_argument(
        "--portal",
        metavar="ADDRESS",
        help="the portal's URL for links; default: the current one, or the remote box's URL",
    ),
)
def set_webhook(context: CommandContext, misplaced: list[str], portal: str | None) -> None:
    """Send notifications of approval requests and finished tasks to an ntfy topic.

    The topic's address is a secret, so it is read from a prompt or standard input.
    """
    if misplaced:
        raise UsageError(
            "The topic's address is a secret. Give it at the prompt or on standard input."
        )
    current, endpoint = context.client.webhook(), context.client.endpoint
    portal = portal or current.portal or (endpoint.url if isinstance(endpoint, Remote) else None)
    if not portal:
        raise UsageError(
            "Links need the box's address, such as --portal https://192.168.1.20:7700."
        )
    fields = {"url": prompts.read_secret("Topic's address (not shown)"), "portal": portal}
    webhook = context.client.set_webhook(
        models.base.validate_request(fields, models.webhook.WebhookChoice)
    )
    confirmation = [green("✓ Notifications go to "), str(webhook.host)]
    context.print_result(webhook, [confirmation, views.format_hint("webhook test")])


@commands.register_command("webhook test")
def send_test_message(context: CommandContext) -> None:
    """Send a test message."""
    webhook = context.client.test_webhook()
    context.print_result(webhook, [[green("✓ Sent a test to "), str(webhook.host)]])


@commands.register_command("webhook remove")
def remove_webhook(context: CommandContext) -> None:
    """Remove the webhook, which stops notifications."""
    context.print_result(context.client.remove_webhook(), [[green("✓ Notifications are off.")]])
