"""Writes a build as an update bundle, in a directory that a web server can serve as a feed."""

import json
import re
from pathlib import Path

from appliance.updater.bundle import describe_part, pack_bundle
from appliance.updater.release import Release, get_feed_file_name, sign_release
from tools.image import Image
from tools.interpreter.runtime import list_conda_packages

PARTS = {"uki": "system.efi", "verity": "system.verity.raw", "usr": "system.usr.raw"}


def write_update(image: Image, parts: Path) -> None:
    files = {name: parts / file for name, file in PARTS.items()}
    usr_hash = re.findall(rb"usrhash=([0-9a-f]{64})", files["uki"].read_bytes())[0]
    release = Release(
        image=image.name,
        version=image.version,
        usr_hash=usr_hash.decode(),
        parts=[describe_part(name, file) for name, file in files.items()],
        boot_key=image.origin.boot_key,
    )
    pack_bundle(release, files, image.signing_keys, image.output / release.file_name)
    _write_package_list(image, parts)
    # Write the feed last, so that it never refers to a missing file.
    (image.output / get_feed_file_name(image.name)).write_bytes(
        sign_release(release, image.signing_keys)
    )


def _write_package_list(image: Image, parts: Path) -> None:
    debian = json.loads((parts / "system.manifest").read_text())["packages"]
    lines = [f"deb {package['name']} {package['version']}" for package in debian]
    lines += [f"conda {package.name} {package.version}" for package in list_conda_packages()]
    python = sorted((parts / "python-packages").read_text().split())
    lines += [f"python {name.removesuffix('.dist-info').replace('-', ' ')}" for name in python]
    image.iso.with_suffix(".packages").write_text("\n".join(lines) + "\n")
