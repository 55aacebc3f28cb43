"""Run by gurtos-update@ACTION.service and gurtos-trial.service, one action at a time."""

import shutil
import sys
from collections.abc import Callable
from contextlib import suppress

from appliance.errors import ApplianceError
from appliance.updater import installation, version_switch
from appliance.updater.state import acquire_update_lock, create_result, update_state
from box.store import updates
from box.store.updates import Origin


def _check_feed_ignoring_errors(origin: Origin) -> None:
    # The error is already recorded, and an unreachable feed must not fail the unit.
    with suppress(ApplianceError):
        installation.check_feed(origin)


ACTIONS: dict[str, Callable[[Origin], None]] = {
    "check": _check_feed_ignoring_errors,
    "apply": lambda origin: installation.install_from_feed(origin, allow_skipped=False),
    "retry": lambda origin: installation.install_from_feed(origin, allow_skipped=True),
    "upload": installation.install_from_upload,
    "rollback": lambda _: version_switch.roll_back(),
    "trial": lambda _: version_switch.assess_boot(),
    "settle": lambda _: version_switch.record_switch_result(),
}


def main(action: str) -> None:
    with acquire_update_lock():
        # Remove files left by an interrupted update.
        shutil.rmtree(installation.STAGING_DIRECTORY, ignore_errors=True)
        try:
            ACTIONS[action](Origin.model_validate_json(updates.ORIGIN_FILE.read_bytes()))
        except ApplianceError as error:
            update_state(last=create_result("failed", str(error)))
            sys.exit(str(error))
        except Exception as error:
            # The owner has no shell in which to read the journal.
            update_state(last=create_result("failed", f"The updater failed: {error}"))
            raise


if __name__ == "__main__":
    main(sys.argv[1])
