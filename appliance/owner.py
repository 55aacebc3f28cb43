"""Sets the account from GNOME's initial setup as the owner, if the box has no owner."""

import re
import time
from pathlib import Path

from box.client import Client, Local

# Debian's uid range for regular users.
_REGULAR_UIDS = range(1000, 60000)
_POLL_SECONDS = 1


def find_first_administrator(etc_directory: Path) -> str | None:
    """Return the `sudo` member with the lowest uid that has a password, or None.

    GNOME creates the account, adds it to `sudo`, and sets its password last.
    """

    def read_rows(name: str) -> list[list[str]]:
        lines = (etc_directory / name).read_text(errors="replace").splitlines()
        return [line.split(":") for line in lines if line.count(":") >= 3]

    administrators = {
        n for row in read_rows("group") if row[0] == "sudo" for n in row[3].split(",")
    }
    unlocked = {name for name, password, *_ in read_rows("shadow") if password.startswith("$")}
    # An NIS entry, `+::::::`, has no uid.
    rows_with_uid = (row for row in read_rows("passwd") if re.fullmatch("[0-9]{1,10}", row[2]))
    uids = {name: int(uid) for name, _, uid, *_ in rows_with_uid if int(uid) in _REGULAR_UIDS}
    return min(administrators & unlocked & uids.keys(), key=uids.__getitem__, default=None)


def main() -> None:
    # Poll, because a path unit misses changes that occur while its service is running.
    while (name := find_first_administrator(Path("/etc"))) is None:
        time.sleep(_POLL_SECONDS)
    box = Client(Local())
    if box.call("GET", "/api/owner")["user"] is None:
        box.call("PUT", "/api/owner", {"user": name})


if __name__ == "__main__":
    main()
