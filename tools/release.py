"""Builds every edition's ISO and update, and the signed feed that offers them."""

import argparse
import re
from pathlib import Path

from appliance.updater.bundle import describe_part
from appliance.updater.release import VERSION_PATTERN, is_newer
from box.errors import Invalid
from box.models.base import validate_request
from box.models.update import FeedRequest
from tools.boot_key import BootKey
from tools.cache import CHECKOUT
from tools.commands import ToolError, exit_on_failure, print_status
from tools.image import EDITIONS, Image
from tools.iso import build_iso
from tools.signing import read_key


def create_images(arguments: argparse.Namespace) -> list[Image]:
    version, output = arguments.version.strip().removeprefix("v"), arguments.output.resolve()
    if not re.fullmatch(VERSION_PATTERN, version):
        raise ToolError(f"{version!r} is no version. Give 3 or 4 numbers below 10000, as in 1.4.0.")
    for file in output.glob("gurtos-*_*.update"):
        if not is_newer(version, released := file.stem.partition("_")[2]):
            raise ToolError(f"{output} already holds {released}. Give a higher version.")
    try:
        feed = validate_request({"feed": arguments.feed}, FeedRequest).feed
    except Invalid as error:
        raise ToolError(f"Bad {error}") from None
    keys, retired = [*map(read_key, arguments.key)], [*map(read_key, arguments.retired_key)]
    boot_key = BootKey.read(arguments.boot_key)
    return [
        Image(edition, False, version, output, feed, keys, retired, boot_key)
        for edition in ([arguments.edition] if arguments.edition else EDITIONS)
    ]


def write_checksums(directory: Path) -> None:
    files = sorted(directory.glob("gurtos-*"))
    lines = (f"{describe_part('file', file).sha256}  {file.name}\n" for file in files)
    (directory / "SHA256SUMS").write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./just release", description=__doc__)
    add = parser.add_argument
    add("version", help="such as 1.4.0")
    add("--feed", required=True, help="the address at which the output directory will be served")
    add("--key", type=Path, action="append", required=True, help="signs, and is trusted from now")
    add("--boot-key", type=Path, required=True, help="signs the boot files, for Secure Boot")
    add("--retired-key", type=Path, action="append", default=[], help="signs, and is not trusted")
    add("--edition", type=str.lower, choices=EDITIONS, help="default: both")
    add("--output", type=Path, default=CHECKOUT / "dist", help="default: dist/")
    images = create_images(parser.parse_args())
    for image in images:
        build_iso(image)
    write_checksums(images[0].output)
    print_status(f"Serve {images[0].output} at {images[0].feed}")


if __name__ == "__main__":
    exit_on_failure(main)
