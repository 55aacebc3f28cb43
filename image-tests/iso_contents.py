"""Reads an ISO without booting it."""

import json
from compression import zstd

import pefile

from tools.commands import run
from tools.toolstree import wrap_in_tools_tree


def extract_usr(iso, directory):
    offset = _get_partition_offset(iso, directory, "usr")
    _run_tool(iso, directory, "fsck.erofs", f"--offset={offset}", "--extract=usr", "/mnt/iso")
    return directory / "usr"


def extract_initrd(iso, directory):
    """Unpack the UKI's initrd, which is a sequence of zstd-compressed cpio archives."""
    esp = f"/mnt/iso@@{_get_partition_offset(iso, directory, 'esp')}"
    _run_tool(iso, directory, "mcopy", "-i", esp, "::EFI/Linux/*.efi", "uki.efi")
    with pefile.PE(directory / "uki.efi", fast_load=True) as uki:
        section = next(entry for entry in uki.sections if entry.Name.rstrip(b"\0") == b".initrd")
        remaining = section.get_data()
    (directory / "initrd").mkdir()
    while remaining := remaining.lstrip(b"\0"):
        decompressor = zstd.ZstdDecompressor()
        (directory / "archive.cpio").write_bytes(decompressor.decompress(remaining))
        remaining = decompressor.unused_data
        _run_tool(iso, directory, "cpio", "-idu", "--directory=initrd", "--file=archive.cpio")
    return directory / "initrd"


def _get_partition_offset(iso, directory, name):
    table = json.loads(_run_tool(iso, directory, "sfdisk", "--json", "/mnt/iso"))["partitiontable"]
    return 512 * next(
        p["start"] for p in table["partitions"] if p["name"].startswith(f"live-{name}-")
    )


def _run_tool(iso, directory, *command):
    return run(wrap_in_tools_tree(command, directory, {"iso": iso}))
