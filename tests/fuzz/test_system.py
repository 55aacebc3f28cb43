"""Parsing of system tables and files that contain arbitrary names."""

import os
from pathlib import Path
from types import SimpleNamespace

from hypothesis import example
from hypothesis import strategies as st

from appliance.owner import find_first_administrator
from box.linux import cgroups
from box.linux.mounts import read_mount_table, unmount
from box.linux.processes import run_program
from identity.hostname import derive_hostname, update_hostname_file
from tests.fuzz.bounds import fuzz_with
from tests.fuzz.inputs import file_names, mutate_bytes

ACCOUNT_FILES = {
    "passwd": b"root:x:0:0::/root:/bin/sh\nowner:x:1000:1000:A name:/home/owner:/bin/sh\n",
    "group": b"sudo:x:27:root,owner\n",
    "shadow": b"root:$y$hash:1:0:::::\nowner:$y$hash:1:0:::::\n",
}


@fuzz_with(file_names, file_names)
def test_mount_table_parses_any_mount_point_and_source(scratch_directory, name, source):
    (mount_point := scratch_directory / name).mkdir(exist_ok=True)
    run_program(
        "mount", "--no-mtab", "--types=tmpfs", "--source", f"/{source}", "--target", mount_point
    )
    try:
        assert [
            mount.filesystem_type
            for mount in read_mount_table()
            if mount.mount_point == mount_point
        ] == ["tmpfs"]
    finally:
        unmount(mount_point)


@fuzz_with(
    st.one_of(
        st.fixed_dictionaries({name: mutate_bytes(content)})
        for name, content in ACCOUNT_FILES.items()
    )
)
def test_mutated_account_files_never_make_root_the_owner(scratch_directory, mutated_files):
    for name, content in (ACCOUNT_FILES | mutated_files).items():
        (scratch_directory / name).write_bytes(content)
    assert find_first_administrator(scratch_directory) in ("owner", None)


def test_account_entry_without_a_uid_is_skipped(scratch_directory):
    for name, content in ACCOUNT_FILES.items():
        (scratch_directory / name).write_bytes(b"+::::::\n" + content)
    assert find_first_administrator(scratch_directory) == "owner"


@fuzz_with(mutate_bytes(b"gurt-bf07fe\n", b"localhost\n", b"kitchen\n"))
@example(content=b"caf\xe9\n")
def test_hostname_file_gets_the_derived_name_or_is_unchanged(
    scratch_directory, monkeypatch, content
):
    monkeypatch.setattr(os, "fsync", lambda fd: None)
    (file := scratch_directory / "hostname").write_bytes(content)
    name = update_hostname_file(file, bytes(32))
    assert file.read_bytes() == (f"{derive_hostname(bytes(32))}\n".encode() if name else content)


# The kernel allows any cgroup name without a line feed, and does not escape it.
@fuzz_with(file_names.filter(lambda name: "\n" not in name), st.sampled_from(["memory", ""]))
@example(name="a:\r\udce9", controller="")
def test_current_cgroup_is_parsed_with_any_name(scratch_directory, monkeypatch, name, controller):
    (file := scratch_directory / "cgroup").write_bytes(
        os.fsencode(f"2:cpu,memory:/{name}\n0::/{name}\n")
    )
    monkeypatch.setattr(cgroups, "Path", lambda p: file if p == "/proc/self/cgroup" else Path(p))
    mounts = [
        SimpleNamespace(
            filesystem_type=kind, options={"memory"}, root="/", mount_point=Path("/", kind)
        )
        for kind in ("cgroup", "cgroup2")
    ]
    assert (
        cgroups._find_current_cgroup(mounts, controller)
        == mounts[not controller].mount_point / name
    )
