"""Debian 13's socat, nginx and sshd for the access tests.

The packages are only extracted, so no maintainer script adds an account or starts a daemon.
"""

from pathlib import Path

from tools.cache import CACHE, compute_digest, get_or_create
from tools.commands import print_status, run
from tools.toolstree import RELEASE

_PACKAGES = ["curl", "dash", "nginx", "openssh-server", "socat", "util-linux"]
_CACHE_NAME, _CACHE_KEY = "forwarders", compute_digest(RELEASE, *_PACKAGES)


def wrap_command(*command: str | Path) -> list[str | Path]:
    """Return `command` wrapped to run with the extracted `/usr`, in a new mount namespace."""
    usr = CACHE / f"{_CACHE_NAME}-{_CACHE_KEY}/usr"
    if not usr.exists():
        raise FileNotFoundError(f"{usr} does not exist. Run `python -m tools.forwarders`.")
    script = 'mount --bind -o ro "$0" /usr && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, usr, *command]


def _extract_packages(directory: Path) -> None:
    print_status("Fetching socat, nginx and sshd from Debian 13")
    run(["mmdebstrap", "--variant=extract", f"--include={','.join(_PACKAGES)}", RELEASE, directory])


if __name__ == "__main__":
    get_or_create(_CACHE_NAME, _CACHE_KEY, _extract_packages)
