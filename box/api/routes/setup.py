from box.api.callers import Role
from box.api.routing import RequestContext, Routes
from box.models.setup import Setup, SetupStep
from box.setup.progress import SetupFile

routes = Routes()


@routes.add("GET /api/setup", Role.OWNER)
async def show_setup(context: RequestContext, setup: SetupFile) -> Setup:
    """Return the state of first-run setup and its steps."""
    return setup.value


@routes.add("POST /api/setup/step", Role.OWNER, operation_id="take_step")
async def record_step(context: RequestContext, body: SetupStep, setup: SetupFile) -> Setup:
    """Record that a step was completed or skipped."""
    return await setup.record_step(body)


@routes.add("POST /api/setup/finish", Role.OWNER)
async def finish_setup(context: RequestContext, setup: SetupFile) -> Setup:
    """Mark setup as done. Safe to repeat."""
    return await setup.mark_finished(context.caller.name)
