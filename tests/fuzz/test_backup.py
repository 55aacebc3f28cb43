"""Parsing, decryption and unpacking of untrusted backups."""

import io
import itertools
import os
import struct
import tarfile

import pytest
from hypothesis import example
from hypothesis import strategies as st

from box.backup import encryption
from box.backup.archive import packing, pax
from box.backup.archive.packing import encode_directory
from box.backup.archive.reader import ChunkReader
from box.backup.archive.unpacking import unpack_archive
from box.backup.encryption import decrypt_stream, encrypt_stream
from box.backup.ownership import FormerOwner, _remap_metadata
from box.errors import Invalid
from box.linux.accounts import Account
from box.linux.fs.metadata import ACCESS_ACL, Metadata
from tests.fuzz.bounds import fuzz_with, limit_resources
from tests.fuzz.inputs import (
    file_names,
    mutate_bytes,
    mutate_text,
    split_into_chunks,
    split_offsets,
)

BASE = "home/workspaces/w"
PARENT_ENTRIES = [encode_directory(path) for path in ("home", "home/workspaces", BASE)]
ACL = struct.pack("<I" + "HHI" * 2, 2, *(1, 6, 2**32 - 1), *(2, 4, 1000)).hex()
PAX_FIELDS = {
    "path": b"home/workspaces/w/file",
    "size": b"4",
    "uid": b"1000",
    "gid": b"1000",
    "mtime": b"1700000000.000000001",
    "linkpath": b"home/workspaces/w/other",
    "GNU.sparse.size": b"8192",
    "GNU.sparse.map": b"4096,4,8192,0",
    "SCHILY.xattr.user.note": b"kept",
}
KINDS = [pax.FILE, pax.DIRECTORY, pax.SYMLINK, pax.HARDLINK, pax.WHITEOUT, pax.FIFO]
_directory_counter = itertools.count()

members = st.builds(
    pax.Member,
    path=st.lists(file_names, min_size=1, max_size=3).map("/".join),
    kind=st.sampled_from(KINDS),
    metadata=st.builds(
        Metadata,
        uid=st.integers(0, 2**32 - 2),
        gid=st.integers(0, 2**32 - 2),
        mode=st.integers(0, 0o7777),
        mtime_ns=st.integers(-(2**63) * 10**9, (2**63 - 1) * 10**9),
        xattrs=st.dictionaries(file_names, st.binary(max_size=120).map(bytes.hex), max_size=2),
    ),
    target=file_names,
    extents=st.just(((0, 0),)),
)


@fuzz_with(members, split_offsets)
def test_pax_header_round_trips_and_matches_tarfile(member, split_offsets):
    header = pax.encode_header(member)
    assert pax.read_header(ChunkReader(split_into_chunks(header, split_offsets))) == member
    with tarfile.open(fileobj=io.BytesIO(header + pax.END_OF_ARCHIVE), mode="r:") as archive:
        [tar_info] = archive
    metadata = member.metadata
    assert (tar_info.name, tar_info.type, tar_info.linkname) == (
        member.path,
        member.kind,
        member.target,
    )
    assert (tar_info.uid, tar_info.gid, tar_info.mode) == (
        metadata.uid,
        metadata.gid,
        metadata.mode,
    )


def encode_records(overrides):
    return b"".join(
        pax._encode_record(key, value) for key, value in (PAX_FIELDS | overrides).items()
    )


def encode_entry(pax_records, kind=pax.FILE):
    """Encode an entry with valid lengths and checksums, so that `pax_records` gets parsed."""
    header = pax._encode_block(tarfile.XHDTYPE, len(pax_records), 0)
    header += pax_records + pax.get_padding(len(pax_records))
    data = b"data" + pax.get_padding(4) if kind == pax.FILE else b""
    return header + pax._encode_block(kind, 0, 0o644) + data


field_overrides = st.one_of(
    st.fixed_dictionaries({key: mutate_bytes(value)}) for key, value in PAX_FIELDS.items()
)
entries = st.one_of(
    st.builds(encode_entry, field_overrides.map(encode_records)),
    st.builds(
        encode_entry,
        field_overrides.map(encode_records) | mutate_bytes(encode_records({})),
        st.sampled_from(KINDS),
    ),
    mutate_bytes(encode_entry(encode_records({}))),
)


@fuzz_with(entries)
@example(encode_entry(encode_records({"uid": b"-1"})))
@example(encode_entry(encode_records({"mtime": b"1e900000"})))
@example(encode_entry(encode_records({"GNU.sparse.size": b"4", "GNU.sparse.map": b"4096,4"})))
@example(encode_entry(encode_records({"SCHILY.xattr.unknown": b""}), pax.DIRECTORY))
@example(encode_entry(encode_records({"linkpath": f"{BASE}{'/a' * 5000}".encode()}), pax.HARDLINK))
def test_mutated_archive_is_unpacked_or_rejected(scratch_directory, mutated_entry):
    (output_directory := scratch_directory / str(next(_directory_counter))).mkdir()
    descriptors = os.listdir("/proc/self/fd")
    try:
        with limit_resources():
            unpack_archive(
                ChunkReader([*PARENT_ENTRIES, mutated_entry, pax.END_OF_ARCHIVE]),
                output_directory,
                lambda path: path[:4] == "home",
            )
    except Invalid:
        pass
    except OSError as error:  # A filesystem limit was exceeded; the error must name the path.
        assert error.filename.startswith("home")  # noqa: PT017
    else:
        member = pax.read_header(ChunkReader([mutated_entry, pax.END_OF_ARCHIVE]))
        if member and member.kind == pax.FILE and member.path.startswith(f"{BASE}/"):
            stat_result = (output_directory / member.path).stat()
            assert (stat_result.st_size, stat_result.st_uid) == (member.size, member.metadata.uid)
    assert len(os.listdir("/proc/self/fd")) <= len(descriptors)


def test_unmodified_entry_is_unpacked(scratch_directory):
    unpack_archive(
        ChunkReader([*PARENT_ENTRIES, encode_entry(encode_records({})), pax.END_OF_ARCHIVE]),
        scratch_directory,
        lambda path: True,
    )
    assert (scratch_directory / BASE / "file").read_bytes() == bytes(4096) + b"data" + bytes(4092)


@fuzz_with(st.sets(st.integers(0, 15)), st.integers(1, 4))
def test_sparse_file_with_more_than_max_extents_round_trips(
    scratch_directory, monkeypatch, blocks, max_extents
):
    monkeypatch.setattr(packing, "_MAX_EXTENTS", max_extents)
    (output_directory := scratch_directory / str(next(_directory_counter))).mkdir()
    with (output_directory / "sparse").open("w+b", buffering=0) as file:
        file.truncate(16 << 13)
        for block in blocks:
            os.pwrite(file.fileno(), b"data", block << 13)
        chunks = [*packing.encode_file(f"{BASE}/file", file.fileno())]
    assert (
        len(pax.read_header(ChunkReader(chunks)).extents) <= max_extents + 1
    )  # The last extent marks the end.
    unpack_archive(
        ChunkReader([*PARENT_ENTRIES, *chunks, pax.END_OF_ARCHIVE]),
        output_directory,
        lambda path: True,
    )
    assert (output_directory / BASE / "file").read_bytes() == (
        output_directory / "sparse"
    ).read_bytes()


@pytest.fixture
def ciphertext(monkeypatch):
    """A valid encrypted file. Key derivation is stubbed, since a mutated header sets its cost."""
    monkeypatch.setattr(encryption, "_derive_secret", lambda *_: bytes(32))
    monkeypatch.setattr(encryption, "MESSAGE_BYTES", 8)
    key = encryption.derive_new_key("")
    return b"".join(encrypt_stream(key, b"label", [b"twenty bytes of text"]))


@fuzz_with(st.data(), split_offsets)
def test_only_unmodified_ciphertext_decrypts_regardless_of_chunking(
    ciphertext, data, split_offsets
):
    content = data.draw(st.just(ciphertext) | mutate_bytes(ciphertext))

    def try_decrypt(chunks):
        try:
            return b"".join(decrypt_stream("", chunks))
        except Invalid as error:
            return error.code

    with limit_resources():
        assert try_decrypt(split_into_chunks(content, split_offsets)) == try_decrypt([content])
    assert (try_decrypt([content]) == b"labeltwenty bytes of text") == (content == ciphertext)


@fuzz_with(mutate_text(ACL) | mutate_bytes(bytes.fromhex(ACL)).map(bytes.hex))
@example(ACL[:-2])
def test_owner_remapping_accepts_any_acl_and_is_idempotent(acl):
    owner, former_owner = Account("owner", 2000, 2000, (), "/"), FormerOwner(uid=1000, gid=1000)
    remapped = _remap_metadata(
        Metadata(1000, 1000, 0o640, None, {ACCESS_ACL: acl}), former_owner, owner
    )
    assert (remapped.uid, remapped.gid) == (2000, 2000)
    assert _remap_metadata(remapped, former_owner, owner) == remapped
