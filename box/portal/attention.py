"""The approvals and reviews that wait for the caller."""

from typing import NamedTuple

from box.api.routes.approvals import list_approvals
from box.api.routing import RequestContext
from box.models.records import TaskRecord
from box.models.tasks import Approval, ApprovalQuery
from box.tasks.state import KEEPABLE_FILTERS
from box.tasks.tables import ApprovalTable

_MAX_ITEMS = 100


class PendingItems(NamedTuple):
    approvals: list[tuple[Approval, TaskRecord]]
    """Oldest first, so that a new approval never shifts the button that the user is pressing."""
    reviews: list[TaskRecord]

    @property
    def total(self) -> int:
        return len(self.approvals) + len(self.reviews)


async def find_pending_items(
    context: RequestContext, approval_table: ApprovalTable
) -> PendingItems:
    approvals = await list_approvals(context, ApprovalQuery(state="pending"), approval_table)
    return PendingItems(
        [(approval, context.get_task(approval.task)) for approval in approvals[::-1][:_MAX_ITEMS]],
        await context.tasks.find_records(
            {**KEEPABLE_FILTERS, **context.build_filters()}, limit=_MAX_ITEMS
        ),
    )
