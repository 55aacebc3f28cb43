"""Locks and installs conda-forge's build of Python.

This is a script that also runs on Debian 12's Python 3.11, so it imports no other module of ours.
"""

import argparse
import asyncio
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import rattler
from rattler.exceptions import InstallerError

LOCK_FILE = Path(__file__).with_name("conda-lock.json")
VERSION_FILE = Path(__file__).resolve().parents[2] / ".python-version"
# Links in the prefix, so that the system's updates and local additions apply to this Python.
SYSTEM_LINKS = {
    "share/zoneinfo": "/usr/share/zoneinfo",
    "ssl/cert.pem": "/etc/ssl/certs/ca-certificates.crt",
    "ssl/certs": "/etc/ssl/certs",
}
REPLACED_PACKAGES = {"ca-certificates", "tzdata"}


@dataclass(frozen=True)
class LockedPackage:
    name: str
    version: str
    build: str
    subdir: str
    file_name: str
    sha256: str


def read_lock() -> list[LockedPackage]:
    return [LockedPackage(**entry) for entry in json.loads(LOCK_FILE.read_text())]


def update_lock() -> None:
    """Locks the latest release of the version in `.python-version`, with its libraries."""
    glibc = rattler.GenericVirtualPackage(
        rattler.PackageName("__glibc"), rattler.Version("2.36"), rattler.BuildString("0")
    )
    unix = rattler.GenericVirtualPackage(
        rattler.PackageName("__unix"), rattler.Version("0"), rattler.BuildString("0")
    )
    version = VERSION_FILE.read_text().strip()
    solution = rattler.solve(
        [_get_channel()],
        # The build string excludes the free-threaded build, which ends in `t`.
        [f"python {version}.* *_cp{version.replace('.', '')}"],
        platforms=["linux-64", "noarch"],
        virtual_packages=[glibc, unix],
    )
    packages = [
        LockedPackage(
            name=record.name.normalized,
            version=str(record.version),
            build=str(record.build),
            subdir=str(record.subdir),
            file_name=record.file_name,
            sha256=_get_sha256(record),
        )
        for record in asyncio.run(solution)
        if record.name.normalized not in REPLACED_PACKAGES
    ]
    entries = [asdict(package) for package in sorted(packages, key=lambda package: package.name)]
    LOCK_FILE.write_text(json.dumps(entries, indent=2) + "\n")


def install_packages(
    packages: Sequence[LockedPackage], directory: Path, runtime_prefix: Path | None = None
) -> None:
    """Installs `packages` in `directory`. Raises `InstallerError` if a SHA-256 does not match.

    `runtime_prefix` is the path from which they will run, if that is not `directory`.
    """
    with tempfile.TemporaryDirectory(dir=directory.parent) as download_directory:
        installation = rattler.install(
            [_make_record(package) for package in packages],
            directory,
            cache_dir=Path(download_directory),
            alternative_target_prefix=runtime_prefix,
            execute_link_scripts=False,
            show_progress=False,
        )
        asyncio.run(installation)
    for name, target in SYSTEM_LINKS.items():
        link = directory / name
        shutil.rmtree(link, ignore_errors=True)
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(target)


def _get_channel() -> rattler.Channel:
    mirror = os.environ.get("CONDA_CHANNEL_ALIAS")
    return rattler.Channel("conda-forge", rattler.ChannelConfig(mirror) if mirror else None)


def _get_sha256(record: rattler.RepoDataRecord) -> str:
    if record.sha256 is None:
        raise ValueError(f"The channel lists no SHA-256 for {record.file_name}.")
    return record.sha256.hex()


def _make_record(package: LockedPackage) -> rattler.RepoDataRecord:
    channel_url = _get_channel().base_url.rstrip("/")
    record = rattler.PackageRecord(
        name=package.name,
        version=package.version,
        build=rattler.BuildString(package.build),
        build_number=0,
        subdir=package.subdir,
        sha256=bytes.fromhex(package.sha256),
    )
    url = f"{channel_url}/{package.subdir}/{package.file_name}"
    return rattler.RepoDataRecord(record, package.file_name, url, channel_url)


def main() -> None:
    parser = argparse.ArgumentParser(description="Lock or install conda-forge's build of Python.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("lock")
    commands.add_parser("install").add_argument("prefix", type=Path)
    arguments = parser.parse_args()
    if arguments.command == "lock":
        update_lock()
        return
    try:
        install_packages(read_lock(), arguments.prefix.resolve())
    except InstallerError as error:
        sys.exit(f"Could not install Python in {arguments.prefix}: {error}")


if __name__ == "__main__":
    main()
