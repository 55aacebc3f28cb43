"""Parsing of `ip`, `lsblk` and `pdfinfo` output that contains arbitrary names."""

import json
import os

import pytest
from hypothesis import example
from hypothesis import strategies as st
from PIL import Image

from appliance.errors import ApplianceError
from appliance.installer import seed_sources
from appliance.installer.disks import parse_disks
from appliance.installer.seed import VOLUME_LABEL
from appliance.status.monitor import _list_addresses
from box.api.addresses import build_external_url
from box.linux.processes import run_program
from box.linux.syscalls import CLONE_NEWNET, run_in_temporary_thread, unshare
from box.workers.media import ToolError, _view_pdf
from tests.fuzz.bounds import fuzz_with, limit_resources
from tests.fuzz.inputs import file_names

ROUTE_COMMANDS = {
    "single gateway": "ip route add default via 192.0.2.2",
    "no gateway": 'ip route add default dev "$1"',
    "multipath": "ip route add default nexthop via 192.0.2.2 nexthop via 192.0.2.3",
}
# `inner` is listed first, as a container bridge may be.
NETWORK_SCRIPT = """ip link add name "$1" type veth peer name inner
ip link set dev inner up; ip link set dev "$1" up
ip address add 198.51.100.1 peer 198.51.100.2 dev inner
ip address add 192.0.2.1/24 dev "$1"; ip address add 2001:db8::1/64 dev "$1"
ip route add unreachable default metric 9
"""
# Exclude the bytes that the kernel rejects in an interface name or treats as a pattern.
interface_names = file_names.map(
    lambda name: b"e" + os.fsencode(name).translate(None, b" \t\n\v\f\r\xa0:%")
)


@fuzz_with(interface_names, st.sampled_from(sorted(ROUTE_COMMANDS)))
@example(b"e\xe9", "single gateway")
@example(b"e\x01", "single gateway")
@example(b"e", "multipath")
def test_addresses_are_found_with_any_interface_name(name, route):
    def get_addresses_in_new_namespace():
        unshare(CLONE_NEWNET)
        run_program(
            "sh", "-ec", NETWORK_SCRIPT + ROUTE_COMMANDS[route], "sh", os.fsdecode(name[:15])
        )
        return build_external_url("localhost", "0.0.0.0", 7700), _list_addresses()

    assert run_in_temporary_thread(get_addresses_in_new_namespace) == (
        "https://192.0.2.1:7700",
        ["198.51.100.1", "192.0.2.1", "[2001:db8::1]"],
    )


# lsblk prints every requested column, null if it is empty, and omits an empty `children`.
labels = st.none() | st.sampled_from([VOLUME_LABEL, VOLUME_LABEL.lower()]) | st.text(min_size=1)
partitions = st.fixed_dictionaries(
    {
        "label": labels,
        "partlabel": labels | st.just("gurtos-esp"),
        "fstype": st.sampled_from([None, "vfat", "crypto_LUKS"]),
        "mountpoint": st.sampled_from([None, None, None, "/usr", "[SWAP]"]),
    }
)
disks = st.fixed_dictionaries(
    {
        "path": st.just("/dev/sda"),
        "type": st.sampled_from(["disk", "disk", "rom", "loop"]),
        "size": st.sampled_from([0, 99, 100, 2**63]),
        "ro": st.booleans(),
        "model": labels,
        "pttype": st.sampled_from([None, "gpt"]),
    }
)


def is_seed_volume(partition):
    return partition["label"] in (VOLUME_LABEL, VOLUME_LABEL.lower())


@fuzz_with(disks, st.lists(partitions, min_size=1, max_size=3))
def test_disk_is_rejected_if_in_use_read_only_or_too_small(disk, nested_partitions):
    tree = nested_partitions[0]
    for partition in nested_partitions[1:]:
        tree = partition | {"children": [tree]}
    with limit_resources():
        parsed_disks = parse_disks(json.dumps({"blockdevices": [disk | tree]}), 100, lambda _: [])
    assert len(parsed_disks) == (disk["type"] == "disk" and disk["size"] > 0)
    is_in_use = any(
        partition["mountpoint"] or is_seed_volume(partition) for partition in nested_partitions
    )
    for parsed_disk in parsed_disks:
        assert bool(parsed_disk.rejection_reason) == (is_in_use or disk["ro"] or disk["size"] < 100)
        assert parsed_disk.has_gurtos == any(
            partition["partlabel"] == "gurtos-esp" for partition in nested_partitions
        )


@fuzz_with(st.lists(partitions, max_size=3))
def test_seed_volume_is_mounted_only_if_its_label_is_unique(monkeypatch, partitions):
    def mount_temporarily(device, *_):
        raise ApplianceError(f"mounted {device}")

    rows = [
        {"path": f"/dev/x{index}", "label": partition["label"]}
        for index, partition in enumerate(partitions)
    ]
    monkeypatch.setattr(seed_sources, "run_command", lambda *_: json.dumps({"blockdevices": rows}))
    monkeypatch.setattr(seed_sources, "mount_temporarily", mount_temporarily)
    if seed_paths := [row["path"] for row in rows if is_seed_volume(row)]:
        with pytest.raises(
            ApplianceError, match="each labelled" if seed_paths[1:] else f"mounted {seed_paths[0]}"
        ):
            seed_sources.find_seed()
    else:
        assert seed_sources.find_seed() is None


@fuzz_with(st.lists(st.just("\nPages: 99\n") | st.text(max_size=5)).map("".join), st.integers(1, 3))
def test_pdf_title_does_not_affect_the_page_count(scratch_directory, title, page_count):
    first, *rest = [Image.new("L", (1, 1))] * page_count
    first.save(
        scratch_directory / "a.pdf", save_all=True, append_images=rest, title=title, producer=title
    )
    with pytest.raises(ToolError, match=f"last page is {page_count}\\."):
        _view_pdf(scratch_directory / "a.pdf", 100, 1)
