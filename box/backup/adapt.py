"""Adapting unpacked state to this machine, and opening it to verify that it can start."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from box.backup.contents import VAULT_NAME, get_etc_files
from box.backup.validate import build_bad_backup_error, validate_restored_state
from box.errors import BoxError, DiskFull, Invalid
from box.eventlog.log import EventLog
from box.linux.fs.durability import write_atomically
from box.models.backup import BackupLabel, Restored
from box.models.base import to_json
from box.models.event_types import BackupRestored, TaskStateChanged
from box.models.tasks import ACTIVE_STATES
from box.storage import Storage
from box.store.config import Config
from box.store.settings import SettingsFile
from box.tasks.state import TaskStateMachine
from box.tasks.tables import TaskTable

UNFINISHED_TASK_ERROR = "The task had not finished when the backup was made."


async def adapt_restored_state(
    directory: Path,
    label: BackupLabel,
    current: Config,
    allowed_hosts: Sequence[str],
    who: str,
    device_id: str | None,
) -> Restored:
    """Blocks, so it needs its own event loop. `device_id` is the device that restores."""
    config = replace(current, home=directory / "home", vault=directory / "etc" / VAULT_NAME)
    if not (config.vault.is_file() and (config.home / "log.jsonl").is_file()):
        raise build_bad_backup_error("the log or the vault is missing")
    try:
        for name, file in get_etc_files(current).items():
            if file.exists() and not (directory / "etc" / name).exists():
                shutil.copy(file, directory / "etc" / name)
        _preserve_owner(current.home / "owner.json", config.home / "owner.json")
        _preserve_devices(current.home / "devices.json", config.home / "devices.json", device_id)
        storage = Storage(config)
        try:
            storage.vault.read()
            validate_restored_state(storage.home, await storage.index.tasks.find_records({}))
            await _merge_allowed_hosts(storage.settings, allowed_hosts)
            await _fail_active_tasks(storage.log, storage.index.tasks)
            await storage.log.append(BackupRestored(who=who, box=label.box, made_at=label.made_at))
        finally:
            await storage.close()
    except DiskFull, Invalid:
        raise
    except (BoxError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise build_bad_backup_error(error) from error
    certificate = storage.tls.certificate
    return Restored(
        backup=label,
        owner=storage.owner.name,
        fingerprint=certificate.fingerprint,
        pin=certificate.pin,
    )


def _preserve_owner(current: Path, restored: Path) -> None:
    """Keep this machine's owner: a local account with the backup owner's name is not trusted."""
    restored.unlink(missing_ok=True)
    if current.exists():
        shutil.copy(current, restored)


def _preserve_devices(current: Path, restored: Path, device_id: str | None) -> None:
    """Keep the restoring device `device_id` paired, and keep revoked devices revoked."""

    def read_devices(file: Path) -> Any:
        return json.loads(file.read_bytes()) if file.exists() else {"devices": []}

    preserved = [
        device
        for device in read_devices(current)["devices"]
        if device["id"] == device_id or device.get("revoked")
    ]
    if preserved:
        stored = read_devices(restored)
        by_token = {device["tokenSha256"]: device for device in stored["devices"] + preserved}
        write_atomically(restored, to_json(stored | {"devices": [*by_token.values()]}) + b"\n")


async def _merge_allowed_hosts(settings: SettingsFile, current_hosts: Sequence[str]) -> None:
    """The owner may be connected through one of `current_hosts`."""
    restored = settings.value.allowed_hosts
    if added := [host for host in current_hosts if host not in restored]:
        update = {"allowed_hosts": [*restored, *added]}
        await settings.update(lambda old: old.model_copy(update=update))


async def _fail_active_tasks(log: EventLog, tasks: TaskTable) -> None:
    """A queued task fails too, because the box that made the backup may have run it since."""
    state_machine = TaskStateMachine(log, tasks)
    for task in reversed(await tasks.find_records({"state": ACTIVE_STATES})):
        failed = TaskStateChanged(task=task.id, state="failed", error=UNFINISHED_TASK_ERROR)
        await state_machine.apply_transition(failed)
