"""Checks the feed, and installs an update from it or from an uploaded file.

Nothing is overwritten until the complete update is verified. The running slot is never written, and
the new UKI is added last, so the machine stays bootable after a power failure at any point.
"""

import shutil
from typing import BinaryIO

from appliance.encryption import tpm
from appliance.errors import ApplianceError
from appliance.machine import DATA_PARTITION, ESP, is_secure_boot_on
from appliance.updater import bundle, feed
from appliance.updater.boot_entries import BootEntries
from appliance.updater.health import list_network_device_ids
from appliance.updater.release import MAX_MANIFEST_BYTES, Release, is_newer, verify_release
from appliance.updater.slots import SpareSlot
from appliance.updater.state import (
    clear_pending_switch,
    create_progress_callback,
    create_result,
    update_state,
)
from box import __version__ as running_version
from box.models.base import get_timestamp
from box.models.update import Step
from box.store import updates
from box.store.files import read_model, write_model
from box.store.updates import Origin, PendingSwitch

STAGING_DIRECTORY = updates.UPDATE_DIRECTORY / "staging"


def check_feed(origin: Origin) -> Release:
    try:
        release = feed.fetch_latest_release(updates.read_feed(origin), origin)
    except ApplianceError as error:
        update_state(checked_at=get_timestamp(), check_error=str(error), available=None)
        raise
    version = release.version
    is_available = (
        is_newer(version, running_version) and version not in updates.read_state().skipped
    )
    update_state(
        checked_at=get_timestamp(), check_error=None, available=version if is_available else None
    )
    return release


def install_from_feed(origin: Origin, *, allow_skipped: bool) -> None:
    release = check_feed(origin)
    _validate_release(release, origin)
    if release.version in updates.read_state().skipped and not allow_skipped:
        raise ApplianceError(
            f"{release.version} was rolled back. Ask for a retry to install it again."
        )
    with feed.open_feed_file(updates.read_feed(origin), release.file_name) as stream:
        if verify_release(stream.readline(MAX_MANIFEST_BYTES), origin) != release:
            raise ApplianceError(f"{release.file_name} does not match the feed's manifest.")
        _install_release(stream, release, "downloading")


def install_from_upload(origin: Origin) -> None:
    with updates.UPLOAD_FILE.open("rb") as stream:
        updates.UPLOAD_FILE.unlink()
        release = verify_release(stream.readline(MAX_MANIFEST_BYTES), origin)
        _validate_release(release, origin)
        _install_release(stream, release, "verifying")


def _validate_release(release: Release, origin: Origin) -> None:
    if not is_newer(release.version, running_version):
        raise ApplianceError(
            f"{release.version} is not newer than {running_version}, which this box runs."
        )
    if release.boot_key != origin.boot_key and is_secure_boot_on():
        raise ApplianceError(
            f"{release.version} has another boot key, so Secure Boot would refuse it."
        )


def _install_release(stream: BinaryIO, release: Release, step: Step) -> None:
    switch = read_model(updates.SWITCH_FILE, PendingSwitch)
    if switch and switch.to == running_version:
        raise ApplianceError(f"{running_version} is still being checked. Try again in a minute.")
    slot = SpareSlot.find_on_boot_disk()
    slot.check_capacity(release)
    report_progress = create_progress_callback(step)
    report_progress(0)
    # Record a failure first, so that it remains if the process is killed.
    update_state(
        last=create_result("failed", f"The update to {release.version} was interrupted. Try again.")
    )
    STAGING_DIRECTORY.mkdir(exist_ok=True)
    try:
        bundle.unpack_bundle(stream, release, STAGING_DIRECTORY, report_progress)
        _replace_spare_slot(slot, release)
    finally:
        shutil.rmtree(STAGING_DIRECTORY)


def _replace_spare_slot(slot: SpareSlot, release: Release) -> None:
    entries = BootEntries(ESP)
    update_state(other=None, can_roll_back=False)
    # Cancels a rollback that is waiting for a reboot.
    entries.mark_good(running_version)
    clear_pending_switch()
    entries.remove_all_except(running_version)
    slot.write_release(release, STAGING_DIRECTORY, create_progress_callback("writing"))
    if tpm.is_in_use():
        tpm.seal_key(
            DATA_PARTITION,
            entries.get_uki_path(running_version),
            new_version=(release.version, STAGING_DIRECTORY / "uki"),
        )
    device_ids = list_network_device_ids(only_up=True)
    switch = PendingSwitch(leaving=running_version, to=release.version, network_devices=device_ids)
    write_model(updates.SWITCH_FILE, switch)
    try:
        entries.add_with_boot_counter(release.version, STAGING_DIRECTORY / "uki")
    except OSError:
        entries.remove_all_except(running_version)
        clear_pending_switch()
        raise
    skipped = [version for version in updates.read_state().skipped if version != release.version]
    update_state(other=release.version, available=None, skipped=skipped, last=None)
