"""Run by gurtos-reset-request.service, once the owner has confirmed."""

import sys

from appliance.commands import run_command
from appliance.errors import ApplianceError
from appliance.machine import ESP
from appliance.reset import ERASED_MARKER, INSTALLED_ADDON, RESET_ADDON
from appliance.updater.boot_entries import BootEntries
from appliance.updater.state import acquire_update_lock, clear_pending_switch
from box import __version__ as running_version
from box.linux.fs.durability import write_atomically


def schedule_reset() -> None:
    with acquire_update_lock():
        # The reset erases the updater's state for the other slot, so remove that boot entry.
        entries = BootEntries(ESP)
        entries.mark_good(running_version)
        entries.remove_all_except(running_version)
        clear_pending_switch()
        (ESP / ERASED_MARKER).unlink(missing_ok=True)
        (ESP / INSTALLED_ADDON).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(ESP / INSTALLED_ADDON, RESET_ADDON.read_bytes())
        run_command("sync", "--file-system", ESP / INSTALLED_ADDON)
    # The delay lets the API send its response first.
    delayed_run = ["systemd-run", "--on-active=3", "--timer-property=AccuracySec=1s"]
    # An inhibitor lock would otherwise postpone the reset to the next boot.
    run_command(*delayed_run, "systemctl", "reboot", "--check-inhibitors=no")


if __name__ == "__main__":
    try:
        schedule_reset()
    except ApplianceError as error:
        sys.exit(str(error))
