"""Commands that list and answer approval requests."""

from collections.abc import Iterator, Sequence

from box import formatting
from box.cli import prompts, terminal, views
from box.cli.command import CommandContext, CommandRegistry, declare_argument
from box.cli.exits import UsageError
from box.cli.resolvers import matches_prefix, select_unique_id
from box.cli.text import Line, dim, format_paragraph, green, red
from box.client import models
from box.errors import NotFound

commands = CommandRegistry()

_NO_PENDING_MESSAGE = "No task is waiting for an OK."


def _complete_approvals(context: CommandContext, arguments: object) -> dict[str, str]:
    return {
        approval.id: approval.question for approval in context.client.approvals(state="pending")
    }


_REQUEST_ARGUMENT = declare_argument(
    "request",
    metavar="ID",
    nargs="?",
    completer=_complete_approvals,
    help="the request's or its task's id; default: the only pending request, after a prompt",
)


@commands.register_command("approvals")
def list_approvals(context: CommandContext) -> None:
    """List pending approval requests."""
    pending = context.client.approvals(state="pending")
    context.print_result(
        pending, format_approvals(context, pending) if pending else [[dim(_NO_PENDING_MESSAGE)]]
    )


def format_approvals(
    context: CommandContext, pending: Sequence[models.tasks.Approval]
) -> Iterator[Line]:
    for approval in pending:
        title = context.client.task(approval.task).title
        yield from views.format_approval(approval.question, approval.cost_cents)
        yield [dim(f"  {approval.id} · {title} · {formatting.format_age(approval.asked_at)}")]


@commands.register_command("approve", _REQUEST_ARGUMENT)
def approve_request(context: CommandContext, request: str | None) -> None:
    """Approve a task's request."""
    _answer_approval(context, request, approved=True)


@commands.register_command("deny", _REQUEST_ARGUMENT)
def deny_request(context: CommandContext, request: str | None) -> None:
    """Deny a task's request."""
    _answer_approval(context, request, approved=False)


def _answer_approval(context: CommandContext, prefix: str | None, *, approved: bool) -> None:
    if prefix is None:
        approval = _confirm_single_approval(context, "Approve" if approved else "Deny")
    else:
        # Fall back to answered approvals, so that the service's error names who answered.
        candidates = _match_approvals(context, prefix, "pending") or _match_approvals(
            context, prefix, None
        )
        approval = select_unique_id("request", prefix, candidates, "box approvals")
    answer = context.client.answer(approval, approved=approved)
    label = green("✓ Approved: ") if approved else red("✗ Denied: ")
    context.print_result(answer, format_paragraph(answer.question, label))


def _match_approvals(
    context: CommandContext, prefix: str, state: models.tasks.ApprovalState | None
) -> dict[str, str]:
    approvals = context.client.approvals(state=state)
    return {
        item.id: item.question
        for item in approvals
        if matches_prefix(item.id, prefix) or matches_prefix(item.task, prefix)
    }


def _confirm_single_approval(context: CommandContext, verb: str) -> str:
    pending = context.client.approvals(state="pending")
    if not pending:
        raise NotFound("no_such_request", _NO_PENDING_MESSAGE)
    terminal.print_stderr(*format_approvals(context, pending))
    if len(pending) > 1:
        raise UsageError(f"{len(pending)} requests are waiting. Give the id of one.")
    prompts.require_confirmation(f"{verb}?", "Give the request's id.")
    return pending[0].id
