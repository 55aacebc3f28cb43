"""The updater's lock, and the state and progress files that the service reads."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from appliance.updater.bundle import ProgressCallback
from box.linux.fs.durability import sync_directory, write_atomically
from box.models.base import get_timestamp, to_json
from box.models.update import Progress, Result, Step
from box.store import updates
from box.store.files import write_model


@contextmanager
def acquire_update_lock() -> Iterator[None]:
    """Hold this lock while changing the slots, the boot entries or the TPM's sealed keys."""
    updates.UPDATE_DIRECTORY.mkdir(0o700, exist_ok=True)
    with (updates.UPDATE_DIRECTORY / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def update_state(**changes: object) -> None:
    write_model(updates.STATE_FILE, updates.read_state().model_copy(update=changes))


def create_result(outcome: Literal["updated", "rolledBack", "failed"], message: str) -> Result:
    return Result(outcome=outcome, message=message, at=get_timestamp())


def clear_pending_switch() -> None:
    updates.SWITCH_FILE.unlink(missing_ok=True)
    sync_directory(updates.UPDATE_DIRECTORY)


def create_progress_callback(step: Step) -> ProgressCallback:
    last_percent = None

    def report_progress(fraction: float) -> None:
        nonlocal last_percent
        if (percent := int(100 * fraction)) != last_percent:
            last_percent = percent
            write_atomically(updates.PROGRESS_FILE, to_json(Progress(step=step, percent=percent)))

    updates.PROGRESS_FILE.parent.mkdir(exist_ok=True)
    return report_progress
