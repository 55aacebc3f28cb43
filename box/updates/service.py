"""Starting the updater's systemd units, and reading its state files."""

import asyncio
import logging
from collections.abc import AsyncIterable, Coroutine
from typing import Any

from box import __version__
from box.errors import Conflict, TooLarge
from box.eventlog.log import EventLog
from box.linux.fs.durability import write_atomically
from box.models.tasks import ACTIVE_STATES
from box.models.update import Progress, Restart, Update
from box.store import updates
from box.store.files import read_model
from box.tasks.tables import TaskTable

# A slot, its verity tree and a UKI.
_MAX_UPLOAD_BYTES = 5 << 30
_REBOOT_DELAY_SECONDS = 3

logger = logging.getLogger(__name__)


class Updater:
    def __init__(self, log: EventLog, tasks: TaskTable) -> None:
        self._log = log
        self._tasks = tasks
        self._install_task: asyncio.Task[None] | None = None
        self._restart_task: asyncio.Task[None] | None = None
        self._upload_lock = asyncio.Lock()

    async def get_status(self) -> Update:
        # Sampled before the files are read, so that an idle status never has stale results.
        is_busy = _is_running(self._install_task)
        update = await asyncio.to_thread(_read_status)
        progress = update.progress or (Progress(step="starting") if is_busy else None)
        changes: dict[str, object] = {"restarting": _is_running(self._restart_task)}
        if progress:
            changes |= {"progress": progress, "last": None, "next": None}
        update = update.model_copy(update=changes)
        return update.model_copy(update={"summary": _format_summary(update)})

    async def get_summary(self) -> str | None:
        """Return the status summary, or the error message if a state file is damaged."""
        try:
            return (await self.get_status()).summary
        except Conflict as error:
            return str(error)

    async def require_gurtos(self) -> None:
        if not (await self.get_status()).supported:
            message = "This box does not run on GurtOS. Update it the way you installed it."
            raise Conflict("not_gurtos", message)

    async def set_feed(self, feed: str | None) -> None:
        await asyncio.to_thread(write_atomically, updates.FEED_FILE, f"{feed or ''}\n".encode())

    async def check_feed(self) -> None:
        await self._require_idle()
        await _run_updater("check")

    async def start_install(self, action: str, restart: Restart) -> None:
        """Start the updater's `action` in the background."""
        await self._require_idle()
        self._start_install_task(self._switch_version(action, restart))

    async def install_file(self, chunks: AsyncIterable[bytes], restart: Restart) -> None:
        await self._require_idle()
        async with self._upload_lock:
            try:
                await _receive_upload(chunks)
            except BaseException:
                await asyncio.to_thread(updates.UPLOAD_FILE.unlink, missing_ok=True)
                raise
        self._start_install_task(self._switch_version("upload", restart))

    async def roll_back(self, restart: Restart) -> None:
        if not (await self.get_status()).can_roll_back:
            raise Conflict("no_earlier_version", "The other slot has no earlier version.")
        await self.start_install("rollback", restart)

    def schedule_restart(self, when: Restart) -> None:
        """Replace any scheduled restart. `when="never"` cancels it."""
        if self._restart_task:
            self._restart_task.cancel()
        self._restart_task = (
            None if when == "never" else asyncio.create_task(self._reboot_machine(when))
        )

    async def _require_idle(self) -> None:
        if (await self.get_status()).progress or self.is_busy:
            raise Conflict("updating", "An update is in progress. Wait until it finishes.")

    @property
    def is_busy(self) -> bool:
        return _is_running(self._install_task) or self._upload_lock.locked()

    def _start_install_task(self, coroutine: Coroutine[Any, Any, None]) -> None:
        self._install_task = asyncio.create_task(coroutine)

    async def _switch_version(self, action: str, restart: Restart) -> None:
        self.schedule_restart("never")
        may_restart = restart == "now" or (await self.get_status()).restarts_unasked
        if await _run_updater(action) and may_restart:
            self.schedule_restart(restart)

    async def _reboot_machine(self, when: Restart) -> None:
        # The delay lets the caller receive the response, and see the update end.
        await asyncio.sleep(_REBOOT_DELAY_SECONDS)
        while when == "idle":
            seq = self._log.head.seq
            active = await self._tasks.find_records({"state": ACTIVE_STATES}, limit=1)
            if not active and seq == self._log.head.seq:
                break
            await self._log.wait_for_event_after(seq)
        if await _run_systemctl("reboot", "--check-inhibitors=no"):
            # The status stays `restarting` until systemd stops this service.
            await asyncio.Event().wait()


def _is_running(task: asyncio.Task[None] | None) -> bool:
    return task is not None and not task.done()


def _read_status() -> Update:
    origin = read_model(updates.ORIGIN_FILE, updates.Origin)
    if origin is None:
        return Update(supported=False, running=__version__)
    # Read in the reverse of the updater's write order, to get a consistent view.
    progress = read_model(updates.PROGRESS_FILE, Progress)
    switch = read_model(updates.SWITCH_FILE, updates.PendingSwitch)
    return Update(
        **dict(updates.read_state()),
        supported=True,
        running=__version__,
        feed=updates.read_feed(origin),
        progress=progress,
        next=switch.to if switch and switch.to != __version__ else None,
        on_trial=bool(switch and switch.to == __version__),
        restarts_unasked=not (origin.is_desktop or updates.NEEDS_KEY_FILE.exists()),
    )


def _format_summary(update: Update) -> str | None:
    if update.progress:
        return "An update is under way."
    if update.restarting:
        return "The box restarts as soon as no task is running."
    if update.next:
        return f"Restart to switch to GurtOS {update.next}."
    if update.available:
        return f"GurtOS {update.available} is available."
    if update.last and (update.last.outcome == "rolledBack" or update.on_trial):
        return update.last.message
    return None


async def _receive_upload(chunks: AsyncIterable[bytes]) -> None:
    await asyncio.to_thread(updates.UPDATE_DIRECTORY.mkdir, 0o700, exist_ok=True)
    with await asyncio.to_thread(lambda: updates.UPLOAD_FILE.open("wb")) as file:
        async for chunk in chunks:
            await asyncio.to_thread(file.write, chunk)
            if file.tell() > _MAX_UPLOAD_BYTES:
                message = f"The update file exceeds the limit of {_MAX_UPLOAD_BYTES >> 30} GiB."
                raise TooLarge("too_large", message)


async def _run_updater(action: str) -> bool:
    return await _run_systemctl("start", f"gurtos-update@{action}.service")


async def _run_systemctl(*arguments: str) -> bool:
    process = await asyncio.create_subprocess_exec(
        "systemctl", *arguments, stderr=asyncio.subprocess.DEVNULL
    )
    if status := await process.wait():
        logger.warning("`systemctl %s` failed with status %d", " ".join(arguments), status)
    return status == 0
