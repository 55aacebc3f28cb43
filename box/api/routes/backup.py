import asyncio
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import suppress

from aiohttp import web

from box.api.backup_form import read_restore_form
from box.api.callers import Role
from box.api.downloads import OCTET_STREAM, send_chunks
from box.api.routing import RequestContext, Routes, make_json_response
from box.backup.create import BackupCreator
from box.backup.encryption import Key, derive_new_key
from box.backup.restore import BackupRestorer
from box.backup.swap import reexec_service
from box.backup.tickets import BackupTickets
from box.models.backup import (
    BackupRequest,
    BackupTicket,
    PreviewQuery,
    Restored,
    RestorePreview,
    RestoreQuery,
)
from box.models.base import to_json
from box.store.layout import Home
from box.util.maintenance import MaintenanceLock

routes = Routes()

_FORM_MEDIA_TYPE = "multipart/form-data"
_READ_TIMEOUT_SECONDS = 300


@routes.add("POST /api/backup", Role.OWNER, response_media_type=OCTET_STREAM)
async def make_backup(
    context: RequestContext, body: BackupRequest, creator: BackupCreator, lock: MaintenanceLock
) -> web.StreamResponse:
    """Download the box's state and vault, encrypted with `passphrase`. `/home` is excluded."""
    with lock.acquire("backup"):
        key = await asyncio.to_thread(derive_new_key, body.passphrase)
        return await _send_backup(context, creator, key)


@routes.add("POST /api/backup/tickets", Role.OWNER)
async def make_ticket(
    context: RequestContext, body: BackupRequest, tickets: BackupTickets, lock: MaintenanceLock
) -> BackupTicket:
    """Create a download ticket, because a browser streams only a `GET` response to disk."""
    with lock.acquire("backup"):
        key = await asyncio.to_thread(derive_new_key, body.passphrase)
    return BackupTicket(id=tickets.issue_ticket(key, context.caller.name))


@routes.add("GET /api/backup/tickets/{ticket}", Role.OWNER, response_media_type=OCTET_STREAM)
async def redeem_ticket(
    context: RequestContext,
    ticket: str,
    tickets: BackupTickets,
    creator: BackupCreator,
    lock: MaintenanceLock,
) -> web.StreamResponse:
    """Download the backup for `ticket`."""
    key = tickets.redeem_ticket(ticket, context.caller.name)
    with lock.acquire("backup"):
        return await _send_backup(context, creator, key)


@routes.add("POST /api/restore/preview", Role.OWNER, request_media_type=_FORM_MEDIA_TYPE)
async def preview_restore(
    context: RequestContext, query: PreviewQuery, restorer: BackupRestorer, lock: MaintenanceLock
) -> RestorePreview:
    """Preview a restore. The form has `passphrase`, then the backup's first 64 KiB as `file`."""
    with lock.acquire("restore"):
        return await restorer.preview_restore(*await read_restore_form(context.request), query.size)


@routes.add("POST /api/restore", Role.OWNER, request_media_type=_FORM_MEDIA_TYPE)
async def restore_backup(
    context: RequestContext,
    query: RestoreQuery,
    home: Home,
    restorer: BackupRestorer,
    lock: MaintenanceLock,
) -> Restored:
    """Replace the box's state with the backup, and restart. The form: `passphrase`, then `file`."""
    request, caller = context.request, context.caller
    query = query.model_copy(update={"size": query.size or request.content_length})
    device_id = caller.device.id if caller.device else None
    with lock.acquire("restore"):
        passphrase, file = await read_restore_form(request)
        async with restorer.restore_backup(
            passphrase, file, query, caller.name, device_id
        ) as result:
            return await _respond_and_restart(request, home, result)  # type: ignore[return-value]


async def _respond_and_restart(request: web.Request, home: Home, result: Restored) -> web.Response:
    """This never yields to the event loop, so the restored service handles the next request."""
    response = make_json_response(to_json(result))
    try:
        port = int(home.api_port.read_text())
    except FileNotFoundError:
        return response  # The service is already stopping.
    home.api_port.unlink()
    response.force_close()
    with suppress(ConnectionError):
        await response.prepare(request)
        await response.write_eof()
    return reexec_service(port)


async def _send_backup(
    context: RequestContext, creator: BackupCreator, key: Key
) -> web.StreamResponse:
    request = context.request
    async with creator.create_backup(key, context.caller.name) as (label, chunks):
        name = f"{label.box}-{label.made_at[:10]}.gurtos-backup"
        try:
            async with asyncio.timeout(None) as deadline:
                return await send_chunks(request, _extend_deadline(deadline, chunks), name)
        except TimeoutError:
            if request.transport:
                request.transport.abort()
            raise ConnectionAbortedError from None


async def _extend_deadline(
    deadline: asyncio.Timeout, chunks: AsyncIterable[bytes]
) -> AsyncIterator[bytes]:
    """A client that stops reading must not hold the maintenance lock and undone files forever."""
    async for chunk in chunks:
        deadline.reschedule(asyncio.get_running_loop().time() + _READ_TIMEOUT_SECONDS)
        yield chunk
