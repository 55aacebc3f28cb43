"""Parsing of valid and mutated git index files."""

import hashlib
import os

import pytest
from hypothesis import strategies as st

from box.changes.git.index import hash_staged_entries, is_refresh
from box.linux.processes import run_program
from tests.fuzz.bounds import fuzz_with, limit_resources
from tests.fuzz.inputs import file_names, mutate_bytes

# A prefix length above 127 takes two bytes, and a name length above 4,094 is not stored.
names = st.builds("{}/{}-".format, st.sampled_from(["a", "b" * 200, "c" * 5000]), file_names)
entries = st.dictionaries(
    names.filter(lambda name: "\\" not in name),
    st.tuples(st.sampled_from([0o100644, 0o100755, 0o120000]), st.sampled_from("12")),
    min_size=1,
    max_size=3,
)
HEX_LENGTH_BY_ALGORITHM = {"sha1": 40, "sha256": 64}


@pytest.fixture
def repositories(scratch_directory):
    for algorithm in HEX_LENGTH_BY_ALGORITHM:
        run_program(
            "git", "init", "-q", f"--object-format={algorithm}", scratch_directory / algorithm
        )
    return scratch_directory


def build_index(repository, version, entries):
    (file := repository / ".git/index").unlink(missing_ok=True)
    index_info = b"".join(
        b"%o %s\t%s\0"
        % (mode, digit.encode() * HEX_LENGTH_BY_ALGORITHM[repository.name], os.fsencode(name))
        for name, (mode, digit) in entries.items()
    )
    options = (f"--index-version={version}", "-z", "--index-info")
    run_program("git", "-C", repository, "update-index", *options, stdin=index_info)
    return file.read_bytes()


@fuzz_with(
    st.sampled_from(sorted(HEX_LENGTH_BY_ALGORITHM)), st.sampled_from([2, 4]), entries, entries
)
def test_parsed_indexes_are_equal_only_if_their_entries_are(
    repositories, algorithm, version, old_entries, updates
):
    before, after = (
        build_index(repositories / algorithm, version, index_entries)
        for index_entries in (old_entries, old_entries | updates)
    )
    without_checksum = before[: -HEX_LENGTH_BY_ALGORITHM[algorithm] // 2].ljust(len(before), b"\0")
    assert hash_staged_entries(without_checksum) == hash_staged_entries(before) is not None
    assert (hash_staged_entries(after) == hash_staged_entries(before)) == (
        old_entries | updates == old_entries
    )


@pytest.fixture(params=[2, 4])
def repository(repositories, request):
    """A repository whose index has a cached tree and an entry with extended flags."""
    files = dict.fromkeys(("d/one", "d/other", "three"), (0o100644, "1"))
    build_index(repository := repositories / "sha1", request.param, files)
    run_program("git", "-C", repository, "update-index", "--skip-worktree", "three")
    run_program("git", "-C", repository, "write-tree", "--missing-ok")
    return repository


@fuzz_with(st.data())
def test_mutated_index_is_a_refresh_only_if_git_lists_the_same_entries(repository, data):
    def list_staged_files(index):
        file.write_bytes(index)
        return run_program(
            "git", "-C", repository, "ls-files", "--stage", "-v", "-z", ok_statuses=(0, 128)
        )

    old_index = (file := repository / ".git/index").read_bytes()
    body = data.draw(
        mutate_bytes(old_index[:-20])
        | st.builds(flip_bit, st.just(old_index[:-20]), st.integers(0))
    )
    new_index = body + hashlib.sha1(body).digest()
    with limit_resources():
        is_accepted = is_refresh(old_index, new_index)
    if is_accepted:
        assert list_staged_files(new_index) in (
            list_staged_files(old_index),
            b"",
        )  # Git rejects a corrupt cached tree.


def flip_bit(data, bit):
    return (int.from_bytes(data) ^ 1 << bit % (8 * len(data))).to_bytes(len(data))
