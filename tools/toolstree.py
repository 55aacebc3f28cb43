"""A Debian 13 tree with mkosi and QEMU, so that every host builds and boots with the same tools."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from tools.cache import compute_digest, get_or_create
from tools.commands import Command, print_status, run

RELEASE = "trixie"
PACKAGES = [
    "binutils",
    "ca-certificates",
    "dosfstools",
    "erofs-utils",
    "fdisk",
    "gpg",
    "mkosi",
    "mtools",
    "ovmf",
    "python3-virt-firmware",
    "qemu-system-x86",
    "qemu-utils",
    "sbsigntool",
    "shim-signed",
    "swtpm-tools",
    "systemd-boot-efi",
    "systemd-boot-tools",
    "systemd-repart",
    "systemd-ukify",
    "xorriso",
    "zstd",
]


def build_debian_tree(name: str, description: str, packages: list[str]) -> Path:
    def run_mmdebstrap(tree: Path) -> None:
        print_status(f"Fetching {description} from Debian 13")
        run(["mmdebstrap", "--variant=apt", f"--include={','.join(packages)}", RELEASE, tree])

    return get_or_create(name, compute_digest(RELEASE, *packages), run_mmdebstrap)


@cache
def get_tools_tree() -> Path:
    return build_debian_tree("tools", "the build tools and QEMU", PACKAGES)


def wrap_in_tools_tree(
    command: Command,
    cwd: Path,
    mounts: Mapping[str, Path] | None = None,
    devices: Command = (),
) -> Command:
    """Wrap `command` to run in the tree, with `cwd` at /mnt/work and `mounts` at /mnt/NAME.

    It has only the host devices in `devices`, and is killed when this process exits.
    """
    wrapped: list[str | Path] = ["bwrap", "--die-with-parent", "--ro-bind", get_tools_tree(), "/"]
    wrapped += ["--dev", "/dev", "--proc", "/proc", "--ro-bind", "/sys", "/sys"]
    for directory in ("/mnt", "/run", "/tmp", "/var/tmp"):
        wrapped += ["--tmpfs", directory]
    for file in ("/etc/hosts", "/etc/resolv.conf"):
        wrapped += ["--ro-bind-try", file, file]
    for name, source in {"work": cwd, **(mounts or {})}.items():
        wrapped += ["--bind", source, f"/mnt/{name}"]
    for device in devices:
        wrapped += ["--dev-bind", device, device]
    wrapped += ["--chdir", "/mnt/work", "--setenv", "PATH", "/usr/bin:/usr/sbin"]
    wrapped += ["--setenv", "LC_ALL", "C.UTF-8", "--setenv", "HOME", "/tmp", "--unsetenv", "TMPDIR"]
    return [*wrapped, *command]


def get_apt_sources() -> str:
    """Return the tree's apt mirrors in deb822 format, for mkosi."""
    lines = (get_tools_tree() / "etc/apt/sources.list").read_text().splitlines()
    return "\n".join(
        f"Types: deb\nURIs: {uri}\nSuites: {suite}\nComponents: main non-free-firmware\n"
        "Signed-By: /usr/share/keyrings/debian-archive-keyring.gpg\n"
        for *_, uri, suite, _ in map(str.split, lines)
    )
