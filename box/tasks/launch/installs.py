"""Installing Claude Code and Droid on first use, verified against their pinned hashes."""

import asyncio
import base64
import hashlib
import os
import platform
import shutil
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import quote, urlsplit

import aiohttp
lazy from packageurl.contrib.purl2url import get_download_url

from box.errors import Conflict
from box.linux.fs.durability import sync_directory

_CHUNK_BYTES = 1 << 20
_PROGRESS_INTERVAL_BYTES = 32 << 20
_MAX_DOWNLOAD_BYTES = 1 << 30

type StepLogger = Callable[[str], Awaitable[None]]


@dataclass(frozen=True)
class Package:
    title: str
    name: str
    version: str
    sha512: str
    member: str

    def get_url(self) -> str:
        purl = f"pkg:npm/{quote(self.name)}@{self.version}"
        url: str = get_download_url(purl)  # type: ignore[no-untyped-call]
        mirror = os.environ.get("NPM_CONFIG_REGISTRY") or os.environ.get("npm_config_registry")  # noqa: SIM112
        return mirror.strip().rstrip("/") + urlsplit(url).path if mirror else url


class PackageInstaller:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def get_program_path(self, worker: str, package: Package) -> Path:
        return self._directory / worker / package.version

    async def ensure_installed(self, worker: str, package: Package, log_step: StepLogger) -> None:
        program = self.get_program_path(worker, package)
        if self._locks[worker].locked():
            await log_step(f"Waiting for {package.title}, which another task is installing")
        if not await asyncio.to_thread(program.exists):
            async with self._locks[worker]:
                if not await asyncio.to_thread(program.exists):
                    await _install_package(package, program, log_step)


async def _install_package(package: Package, program: Path, log_step: StepLogger) -> None:
    if platform.machine() != "x86_64":
        raise Conflict("no_build", f'{package.title} is pinned for x86-64. Use "worker": "agent".')
    await log_step(f"Installing {package.title} {package.version}")
    # The file is unlinked, so neither an error nor a crash leaves a partial download.
    with await asyncio.to_thread(_open_anonymous_file, program.parent) as archive:
        try:
            await download_package(package, archive, log_step)
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = error.status if isinstance(error, aiohttp.ClientResponseError) else error
            raise Conflict(
                "install_failed",
                f"Could not download {package.title} ({str(cause) or 'no response'}). Check the "
                "box's network, or set NPM_CONFIG_REGISTRY to a mirror, and start the task again.",
            ) from None
        unpacking = asyncio.create_task(
            asyncio.to_thread(_extract_program, package, archive, program)
        )
        try:
            await asyncio.shield(unpacking)
        finally:
            await unpacking  # The thread cannot be cancelled, and needs the archive and the lock.


async def download_package(package: Package, archive: IO[bytes], log_step: StepLogger) -> None:
    digest, size = hashlib.sha512(), 0

    def write_chunk(chunk: bytes) -> None:
        digest.update(chunk)
        archive.write(chunk)

    timeout = aiohttp.ClientTimeout(sock_connect=30, sock_read=120)
    async with (
        aiohttp.ClientSession(
            timeout=timeout, trust_env=True, read_bufsize=_CHUNK_BYTES
        ) as session,
        session.get(await asyncio.to_thread(package.get_url), raise_for_status=True) as response,
    ):
        total = f" of {response.content_length >> 20}" if response.content_length else ""
        async for chunk in response.content.iter_chunked(_CHUNK_BYTES):
            await asyncio.to_thread(write_chunk, chunk)
            if (size := size + len(chunk)) > _MAX_DOWNLOAD_BYTES:
                break
            if size % _PROGRESS_INTERVAL_BYTES < len(chunk):
                await log_step(f"Downloading {package.title}: {size >> 20}{total} MB")
    if digest.digest() != base64.b64decode(package.sha512):
        message = (
            f"The download of {package.title} does not match its pinned hash, so it is unused."
        )
        raise Conflict("install_failed", message)


def _open_anonymous_file(directory: Path) -> IO[bytes]:
    directory.parent.mkdir(0o700, exist_ok=True)
    directory.mkdir(exist_ok=True)
    return tempfile.TemporaryFile(dir=directory)


def _extract_program(package: Package, archive: IO[bytes], program: Path) -> None:
    for old_version in program.parent.iterdir():
        old_version.unlink()
    archive.seek(0)
    with (
        tarfile.open(fileobj=archive, mode="r:gz") as tar,
        tempfile.NamedTemporaryFile(dir=program.parent) as temporary,
    ):
        source = tar.extractfile(next(entry for entry in tar if entry.name == package.member))
        assert source
        shutil.copyfileobj(source, temporary, _CHUNK_BYTES)
        temporary.flush()
        os.fchmod(temporary.fileno(), 0o755)
        os.fsync(temporary.fileno())
        os.link(temporary.name, program)
    sync_directory(program.parent)
