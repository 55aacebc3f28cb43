from box.api.callers import Role
from box.api.routing import RequestContext, Routes
from box.errors import Conflict
from box.eventlog.log import EventLog
from box.models.event_types import UpdateRequested
from box.models.update import FeedRequest, Update, UpdateFileQuery, UpdateRequest
from box.updates.service import Updater

routes = Routes()

_CHUNK_BYTES = 1 << 20


@routes.add("GET /api/update", Role.OWNER)
async def show_update(context: RequestContext, updater: Updater) -> Update:
    """Return the running version, the other slot, any progress, and the last result."""
    return await updater.get_status()


@routes.add("POST /api/update", Role.OWNER, operation_id="act_on_update")
async def run_update_action(
    context: RequestContext, body: UpdateRequest, updater: Updater, log: EventLog
) -> Update:
    """Check the feed, restart, or start an update or rollback. `GET` reports the progress."""
    await updater.require_gurtos()
    if body.action == "check":
        await updater.check_feed()
        return await updater.get_status()
    if body.action == "rollback":
        await updater.roll_back(body.restart)
    elif body.action != "restart":
        await updater.start_install(body.action, body.restart)
    elif updater.is_busy:
        raise Conflict("updating", "An update is under way. Restart once it has ended.")
    else:
        updater.schedule_restart(body.restart)
    return await _log_request_and_get_status(context, body.action, log, updater)


@routes.add("PUT /api/update/file", Role.OWNER, request_media_type="application/octet-stream")
async def update_from_file(
    context: RequestContext, query: UpdateFileQuery, updater: Updater, log: EventLog
) -> Update:
    """Start an update from the `.update` file in the body."""
    await updater.require_gurtos()
    chunks = context.request.content.iter_chunked(_CHUNK_BYTES)
    await updater.install_file(chunks, query.restart)
    return await _log_request_and_get_status(context, "file", log, updater)


@routes.add("PUT /api/update/feed", Role.OWNER, operation_id="choose_feed")
async def set_feed(
    context: RequestContext, body: FeedRequest, updater: Updater, log: EventLog
) -> Update:
    """Set the update feed's URL. The trusted signing keys do not change."""
    await updater.require_gurtos()
    await updater.set_feed(body.feed)
    return await _log_request_and_get_status(context, "feed", log, updater)


async def _log_request_and_get_status(
    context: RequestContext, action: str, log: EventLog, updater: Updater
) -> Update:
    await log.append(UpdateRequested(who=context.caller.name, action=action))
    return await updater.get_status()
