import asyncio
import socket
import unicodedata

from box.api.callers import Role
from box.api.routing import RequestContext, Routes
from box.errors import Conflict, Invalid
from box.eventlog.log import EventLog
from box.linux.processes import run_program
from box.models.disk import Disk, ResetRequest, Resetting
from box.models.event_types import ResetFailed, ResetRequested
from box.store.disk import read_disk
from box.store.settings import SettingsFile
from box.util.maintenance import MaintenanceLock

routes = Routes()

_RESET_UNIT = "gurtos-reset-request.service"


@routes.add("GET /api/disk", Role.OWNER)
async def show_disk(context: RequestContext) -> Disk:
    """Return the data partition's encryption and the Secure Boot state."""
    return await asyncio.to_thread(read_disk)


@routes.add("POST /api/reset", Role.OWNER, operation_id="reset")
async def reset_machine(
    context: RequestContext,
    body: ResetRequest,
    settings: SettingsFile,
    lock: MaintenanceLock,
    log: EventLog,
) -> Resetting:
    """Restart the machine and erase all of its data, `/home` included."""
    if not (await show_disk(context)).supported:
        message = "This box does not run on GurtOS, so it has no factory reset."
        raise Conflict("not_gurtos", message)
    names = [name for name in (settings.value.name, socket.gethostname()) if name]
    if _normalize_name(body.confirm) not in filter(None, map(_normalize_name, names)):
        raise Invalid("wrong_name", f"Nothing was erased. To confirm, give the name {names[0]}.")
    with lock.acquire("reset"):
        await _request_reset(log, context.caller.name)
    return Resetting(resetting=True)


async def _request_reset(log: EventLog, who: str) -> None:
    await log.append(ResetRequested(who=who))
    try:
        await asyncio.to_thread(run_program, "systemctl", "start", _RESET_UNIT)
    except OSError as error:
        cause = " ".join(str(error).split())
        await log.append(ResetFailed(error=cause))
        raise Conflict("reset_failed", f"The reset could not begin. {cause}") from error


def _normalize_name(name: str) -> str:
    # Phone keyboards replace an apostrophe with U+2019.
    normalized = unicodedata.normalize("NFKC", name).replace("\u2019", "'")
    return " ".join(normalized.casefold().split())
