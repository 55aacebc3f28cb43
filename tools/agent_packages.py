"""Downloads Claude Code and Droid into the cache, for tests that have no network."""

import asyncio
from functools import partial
from pathlib import Path

from box.tasks.launch.installs import Package, download_package
from box.tasks.launch.registry import PACKAGES
from tools.cache import CACHE, compute_digest, get_or_create

_ARCHIVE_NAME = "package.tgz"


def get_archive_path(worker: str) -> Path:
    return CACHE / f"{worker}-{compute_digest(PACKAGES[worker].sha512)}" / _ARCHIVE_NAME


def _download_package(package: Package, directory: Path) -> None:
    async def print_progress(text: str) -> None:
        print(text, flush=True)

    with (directory / _ARCHIVE_NAME).open("wb") as file:
        asyncio.run(download_package(package, file, print_progress))


if __name__ == "__main__":
    for name, package in PACKAGES.items():
        get_or_create(name, compute_digest(package.sha512), partial(_download_package, package))
