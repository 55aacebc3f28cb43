"""Builds one file that boots the installer as a CD and as a USB stick."""

import argparse
import shutil
from pathlib import Path

from tools.cache import CACHE, acquire_lock, compute_digest
from tools.commands import exit_on_failure, print_status, run
from tools.esp import make_esp
from tools.feed import write_update
from tools.image import EDITIONS, OUTPUT, Image, build_system
from tools.toolstree import wrap_in_tools_tree

# The initrd's udev rule matches the CD by this label.
VOLUME_LABEL = "GURTOS"
# The ISO's partitions after the first, which is the ISO 9660 volume itself.
PARTITIONS = {2: "esp", 3: "verity", 4: "usr"}


def build_iso(image: Image) -> Path:
    for directory in (OUTPUT, image.output):
        directory.mkdir(parents=True, exist_ok=True)
    with acquire_lock("build"):
        work_directory = CACHE / "build"
        shutil.rmtree(work_directory, ignore_errors=True)
        work_directory.mkdir()
        print_status(f"Building {image.iso.name} (details in {image.log})")
        parts = build_system(image, work_directory)
        # By label, since by UUID the installer would take /usr from an installed disk.
        build_id = compute_digest(parts / "system.verity.raw")
        labels = {name: f"live-{name}-{build_id}" for name in PARTITIONS.values()}
        make_esp(parts, image.version, labels, image.boot_key)
        partial = image.iso.with_suffix(".partial")
        shutil.move(_make_iso(parts, labels), partial)
        partial.replace(image.iso)
        write_update(image, parts)
        shutil.rmtree(work_directory)
    print_status(f"Built {image.iso} ({image.iso.stat().st_size / 1e6:.0f} MB)")
    return image.iso


def _run_tool(parts: Path, *command: str) -> None:
    run(wrap_in_tools_tree(command, parts))


def _make_iso(parts: Path, labels: dict[str, str]) -> Path:
    (parts / "volume").mkdir()
    (parts / "volume/README.txt").write_text(
        "To install GurtOS, write this ISO to a USB stick byte for byte, or attach it as a CD,\n"
        "and start the computer from it in UEFI mode.\n"
    )
    command = ["xorriso", "-as", "mkisofs", "-V", VOLUME_LABEL, "-o", "system.iso", "volume"]
    command += ["-partition_offset", "16", "-appended_part_as_gpt"]
    for number, name in PARTITIONS.items():
        kind = "0xef" if name == "esp" else "0x83"
        command += ["-append_partition", str(number), kind, f"system.{name}.raw"]
    command += ["-e", "--interval:appended_partition_2:all::", "-no-emul-boot", "-no-pad"]
    _run_tool(parts, *command)
    for number, name in PARTITIONS.items():
        _run_tool(parts, "sfdisk", "--part-label", "system.iso", str(number), labels[name])
    return parts / "system.iso"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./just iso", description=__doc__)
    parser.add_argument("edition", type=str.lower, choices=EDITIONS)
    parser.add_argument("--debug", action="store_true", help="add SSH")
    arguments = parser.parse_args()
    build_iso(Image(arguments.edition, arguments.debug))


if __name__ == "__main__":
    exit_on_failure(main)
