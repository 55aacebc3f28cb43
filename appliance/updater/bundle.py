"""The update file format: a signed manifest on the first line, then the parts that it lists."""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import BinaryIO

from nacl.signing import SigningKey

from appliance.errors import ApplianceError
from appliance.updater.release import Part, Release, sign_release

CHUNK_BYTES = 1 << 20
ProgressCallback = Callable[[float], None]
"""Receives the completed fraction of a step, from 0 to 1."""


def describe_part(name: str, file: Path) -> Part:
    with file.open("rb") as stream:
        sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    return Part(name=name, size=file.stat().st_size, sha256=sha256)


def pack_bundle(
    release: Release, files: Mapping[str, Path], keys: Iterable[SigningKey], target: Path
) -> None:
    with target.open("wb") as bundle:
        bundle.write(sign_release(release, keys))
        for part in release.parts:
            with files[part.name].open("rb") as source:
                shutil.copyfileobj(source, bundle)


def unpack_bundle(
    stream: BinaryIO, release: Release, output_directory: Path, report_progress: ProgressCallback
) -> None:
    """Write the parts in `stream` to `output_directory`, verifying each part's SHA-256.

    `stream` must be positioned after the manifest line.
    """
    total_bytes, copied_bytes = sum(part.size for part in release.parts), 0
    if shutil.disk_usage(output_directory).free < total_bytes:
        raise ApplianceError(f"The update needs {total_bytes / 1e6:.0f} MB of free disk space.")
    for part in release.parts:
        hasher, remaining_bytes = hashlib.sha256(), part.size
        with (output_directory / part.name).open("wb") as file:
            while remaining_bytes:
                chunk = stream.read(min(remaining_bytes, CHUNK_BYTES))
                if not chunk:
                    raise ApplianceError(
                        f"The update was cut off at {copied_bytes / total_bytes:.0%}. Try again."
                    )
                hasher.update(chunk)
                file.write(chunk)
                remaining_bytes, copied_bytes = (
                    remaining_bytes - len(chunk),
                    copied_bytes + len(chunk),
                )
                report_progress(copied_bytes / total_bytes)
        if hasher.hexdigest() != part.sha256:
            raise ApplianceError(
                f"The update was altered: its {part.name} part has the wrong SHA-256."
            )
