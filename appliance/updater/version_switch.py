"""Switching versions: boot assessment, manual rollback, and recording the result."""

from appliance.errors import ApplianceError
from appliance.machine import ESP, NOTICE_FILE
from appliance.updater.boot_entries import BootEntries
from appliance.updater.health import find_health_error
from appliance.updater.release import is_newer
from appliance.updater.state import clear_pending_switch, create_result, update_state
from box import __version__ as running_version
from box.store import updates
from box.store.files import read_model, write_model
from box.store.updates import PendingSwitch


def assess_boot() -> None:
    """Run the health checks on a counted boot, and mark the boot entry good or bad.

    On failure systemd reboots the machine, unless the disk needs a passphrase.
    """
    entries, switch = BootEntries(ESP), read_model(updates.SWITCH_FILE, PendingSwitch)
    if health_error := find_health_error(switch.network_devices if switch else []):
        entries.mark_bad(running_version)
        if switch:
            write_model(updates.SWITCH_FILE, switch.model_copy(update={"failure": health_error}))
        message = f"GurtOS {running_version} failed its check: {health_error}. A restart goes back."
        NOTICE_FILE.write_text(message)
        raise ApplianceError(message)
    entries.mark_good(running_version)
    record_switch_result()


def roll_back() -> None:
    entries, other_version = BootEntries(ESP), updates.read_state().other
    if not (
        other_version
        and is_newer(running_version, other_version)
        and entries.is_good(other_version)
    ):
        raise ApplianceError("The other slot has no earlier version to roll back to.")
    write_model(
        updates.SWITCH_FILE,
        PendingSwitch(leaving=running_version, to=other_version, is_rollback=True),
    )
    entries.mark_bad(running_version)


def record_switch_result() -> None:
    """Record the result of the pending switch, unless its reboot has not happened yet."""
    entries, switch = BootEntries(ESP), read_model(updates.SWITCH_FILE, PendingSwitch)
    if switch is None:
        return
    if switch.is_rollback:
        if running_version == switch.to:
            _record_rollback(
                switch.leaving, f"Rolled back from {switch.leaving} to {running_version}."
            )
    elif running_version == switch.to:
        last = create_result("updated", f"Updated from {switch.leaving} to {running_version}.")
        update_state(other=switch.leaving, can_roll_back=True, available=None, last=last)
    elif entries.can_boot(switch.to):
        return
    elif entries.has_entry(switch.to):
        reason = switch.failure or "it did not boot"
        _record_rollback(
            switch.to, f"Went back to {running_version} from {switch.to}, because {reason}."
        )
    clear_pending_switch()


def _record_rollback(version: str, message: str) -> None:
    update_state(
        other=version,
        can_roll_back=False,
        available=None,
        skipped=sorted({*updates.read_state().skipped, version}),
        last=create_result("rolledBack", message),
    )
