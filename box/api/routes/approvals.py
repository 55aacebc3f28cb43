from box.api.callers import Role
from box.api.routing import RequestContext, Routes
from box.models.tasks import Approval, ApprovalDecision, ApprovalQuery
from box.tasks.approvals import Approvals
from box.tasks.tables import ApprovalTable

routes = Routes()


@routes.add("GET /api/approvals", Role.DEVICE, is_large_response=True)
async def list_approvals(
    context: RequestContext, query: ApprovalQuery, approval_table: ApprovalTable
) -> list[Approval]:
    """List approvals, newest first."""
    filters = context.build_filters(state=query.state, task=query.task)
    return [
        record.to_public()
        for record in await approval_table.find_records(filters, limit=query.limit)
    ]


@routes.add("POST /api/approvals/{approval_id}", Role.DEVICE)
async def answer_approval(
    context: RequestContext,
    approval_id: str,
    body: ApprovalDecision,
    approval_table: ApprovalTable,
    approvals: Approvals,
) -> Approval:
    """Approve or deny a pending approval. Only the first decision counts."""
    approval = approval_table.get(approval_id)
    if approval is None or not context.can_view_task(context.tasks[approval.task]):
        raise context.make_not_found_error("approval", approval_id)
    approval = await approvals.answer_approval(approval_id, body.approved, context.actor)
    return approval.to_public()
