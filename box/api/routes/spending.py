from box.api.callers import Role
from box.api.routing import RequestContext, Routes
from box.models.settings import Spending
from box.tasks.daily_budget import DailyBudget

routes = Routes()


@routes.add("GET /api/spending", Role.DEVICE)
async def get_spending(context: RequestContext, daily_budget: DailyBudget) -> Spending:
    """Return the model costs of all tasks in the last 24 hours, and the daily limit."""
    return daily_budget.get_spending()
