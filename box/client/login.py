"""The saved login, and the choice of the default endpoint."""

import json
import os
from contextlib import suppress
lazy import tempfile

from box.client.endpoints import Endpoint, Local, Remote
from box.client.errors import ClientError


def resolve_endpoint() -> Endpoint:
    """Return the first that is set: `BOX_URL`, `BOX_HOME`, the saved login, `Local()`."""
    if url := os.environ.get("BOX_URL", "").strip():
        return Remote(url, os.environ.get("BOX_FINGERPRINT"), os.environ.get("BOX_TOKEN"))
    if os.environ.get("BOX_HOME"):
        return Local()
    return read_login() or Local()


def get_login_path() -> str:
    config_directory = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.path.join(config_directory, "box", "login.json")


def read_login() -> Remote | None:
    try:
        with open(get_login_path(), "rb") as file:
            saved = json.load(file)
        return Remote(saved["url"], saved["fingerprint"], saved["token"])
    except FileNotFoundError:
        return None
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        message = f"{get_login_path()} is damaged. `box connect` or `box disconnect` replaces it."
        raise ClientError("damaged_login", message) from None


def save_login(remote: Remote) -> None:
    directory = os.path.dirname(get_login_path())
    os.makedirs(directory, 0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=directory, delete=False) as file:  # mode 0600
        json.dump(
            {"url": remote.url, "fingerprint": remote.fingerprint, "token": remote.token}, file
        )
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, get_login_path())


def delete_login() -> bool:
    """Delete the login file. Return False if it did not exist."""
    with suppress(FileNotFoundError):
        os.unlink(get_login_path())
        return True
    return False
