"""The files, outside `BOX_HOME`, that the service and the updater share."""

from pathlib import Path

from box.models.base import Model
from box.models.update import UpdaterState
from box.store.files import read_model

ORIGIN_FILE = Path("/usr/lib/gurtos/origin.json")
FEED_FILE = Path("/etc/box/update-feed")
UPDATE_DIRECTORY = Path("/var/lib/gurtos/update")
STATE_FILE = UPDATE_DIRECTORY / "state.json"
SWITCH_FILE = UPDATE_DIRECTORY / "switch.json"
UPLOAD_FILE = UPDATE_DIRECTORY / "upload"
PROGRESS_FILE = Path("/run/gurtos-update/progress.json")
# Exists while a reboot would prompt for a passphrase or the recovery key.
NEEDS_KEY_FILE = Path("/run/gurtos/needs-key")


class Origin(Model):
    """The image's built-in update configuration: its name, default feed and trusted keys."""

    image: str
    feed: str | None
    keys: list[str]
    # The SHA-256 of the certificate that signed the boot files.
    boot_key: str | None = None
    # A desktop restarts only when its owner chooses.
    is_desktop: bool = False


class PendingSwitch(Model):
    """Exists from an update or rollback until a boot confirms or rejects the new version."""

    leaving: str
    to: str
    is_rollback: bool = False
    network_devices: list[str] = []
    failure: str | None = None


def read_state() -> UpdaterState:
    return read_model(STATE_FILE, UpdaterState) or UpdaterState()


def read_feed(origin: Origin) -> str | None:
    override = FEED_FILE.read_text().strip() if FEED_FILE.exists() else None
    return override or origin.feed
