"""Archives round-trip every tree, and extraction never writes outside its directory."""

import os
import re
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from box.backup import encryption
from box.backup.archive import pax
from box.backup.archive.packing import Packer, encode_bytes, encode_directory
from box.backup.archive.reader import ChunkReader
from box.backup.archive.unpacking import unpack_archive
from box.backup.contents import is_allowed_path
from box.backup.encryption import decrypt_stream, encrypt_stream
from box.errors import Invalid
from box.linux.fs.metadata import Metadata
from box.store.config import Config
from tests.support.trees import run_shell, snapshot_tree
from tools.scratch.machine import isolate_process, remove_tree

BASE = "home/workspaces/w"
PARENT_ENTRIES = [encode_directory("home"), encode_directory("home/workspaces")]

names = st.one_of(
    st.sampled_from([b"a", b"b", b"-", b" \n=", b"\xff\xfe", b"x" * 255]),
    st.binary(min_size=1, max_size=12).filter(lambda n: not re.search(rb"[/\0]|^\.\.?$", n)),
)
entries = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(
            ["file", "sparse", "folder", "link", "hardlink", "whiteout", "fifo"]
        ),
        "name": names,
        "index": st.integers(0, 50),
        "data": st.binary(max_size=1100),
        "owner": st.sampled_from([0, 61001, 2_100_000_064, 2**32 - 2]),
        "mode": st.integers(0, 0o7777),
        "time": st.integers(-(10**18), 2 * 10**18),
        "xattrs": st.dictionaries(names.map(lambda n: n[:40]), st.binary(max_size=40), max_size=2),
    }
)


def create_tree(root, plan):
    directories, files = [root], []
    for entry in plan:
        kind, data = entry["kind"], entry["data"]
        path = directories[entry["index"] % len(directories)] / os.fsdecode(entry["name"])
        if os.path.lexists(path) or len(bytes(path)) > 3000:
            continue
        if kind == "hardlink" and files:
            os.link(files[entry["index"] % len(files)], path)
            continue
        if kind == "folder":
            path.mkdir()
            directories.append(path)
        elif kind == "link":
            os.symlink(b"../" + data.replace(b"\0", b""), path)
        elif kind in ("whiteout", "fifo"):
            os.mknod(path, stat.S_IFCHR if kind == "whiteout" else stat.S_IFIFO)
        else:
            with path.open("wb") as file:
                for hole in [entry["index"] << 13, 1 << 18] if kind == "sparse" else [0]:
                    file.write(data)
                    file.truncate(file.seek(hole, os.SEEK_CUR))
            files.append(path)
        os.lchown(path, entry["owner"], entry["owner"] // 2)
        if kind != "link":
            path.chmod(entry["mode"])
        if kind not in ("link", "whiteout", "fifo"):
            for name, value in entry["xattrs"].items():
                os.setxattr(path, b"trusted." + name, value)
        os.utime(path, ns=(0, entry["time"]), follow_symlinks=False)


def describe_tree(root):
    """Describe every entry, including directory mtimes, device numbers and hard links."""
    description, name_by_inode = snapshot_tree(root), {}
    for name in sorted(description):
        status = (root / name).lstat()
        first = name_by_inode.setdefault(status.st_ino, name)
        description[name] += (status.st_mtime_ns, status.st_rdev, first)
    return description


def pack_chunks(directory):
    return [*PARENT_ENTRIES, *Packer().pack_tree(BASE, directory), pax.END_OF_ARCHIVE]


def unpack_into(directory, chunks):
    directory.mkdir()
    config = Config.from_environment({})
    unpack_archive(ChunkReader(chunks), directory, lambda path: is_allowed_path(config, path))


@pytest.fixture(scope="module")
def key():
    return encryption.derive_new_key("passphrase")


@pytest.fixture
def quick_key(monkeypatch):
    """A key with a low Argon2id cost. The header records the cost, so decryption is the same."""
    monkeypatch.setattr(encryption, "_MEBIBYTES", 1)
    return encryption.derive_new_key("passphrase")


@settings(max_examples=60)
@given(st.lists(entries, max_size=20), st.integers(100, 5000))
def test_any_tree_round_trips(quick_key, plan, chunk_size):
    root = Path(tempfile.mkdtemp(dir=isolate_process()))
    (root / "tree").mkdir()
    create_tree(root / "tree", plan)
    file = b"".join(encrypt_stream(quick_key, b"label", pack_chunks(root / "tree")))
    chunks = (file[offset : offset + chunk_size] for offset in range(0, len(file), chunk_size))
    messages = decrypt_stream("passphrase", chunks)
    assert next(messages) == b"label"
    unpack_into(root / "out", messages)
    assert describe_tree(root / "out" / BASE) == describe_tree(root / "tree")
    remove_tree(root)


def test_gnu_tar_and_the_manuals_script_extract_a_backup(key, scratch_directory):
    tree = scratch_directory / "tree"
    tree.mkdir()
    script = r"""
        head -c 3000000 /dev/urandom > big; ln big twin; ln -s /etc/passwd link; mknod gone c 0 0
        truncate -s 5M sparse; echo middle >> sparse; truncate -s 9M sparse; truncate -s 1M hole
        mkdir shared; echo plain > shared/older; setfacl -d -m u:guest:rx shared
        echo x > "$(printf 'caf\351')"; setfattr -n user.note -v 0x00ff0a big; chown 2100000064 big
    """
    run_shell(script, tree, user=0)
    (scratch_directory / "file").write_bytes(
        b"".join(encrypt_stream(key, b"{}", pack_chunks(tree)))
    )
    assert (scratch_directory / "file").stat().st_size < 3_100_000
    manual_text = (Path(__file__).parents[2] / "docs/backup.md").read_text()
    (scratch_directory / "open.py").write_text(
        re.search(r"```python\n(.*?)```", manual_text, re.DOTALL)[1]
    )
    line = f"echo passphrase | {sys.executable} open.py file | tar -x --xattrs --xattrs-include='*'"
    subprocess.run(line, shell=True, cwd=scratch_directory, check=True, capture_output=True)
    unpack_into(scratch_directory / "ours", pack_chunks(tree))
    for copy in (scratch_directory / BASE, scratch_directory / "ours" / BASE):
        assert describe_tree(copy) == describe_tree(tree)
        assert (copy / "sparse").stat().st_blocks < 100


def test_modified_truncated_and_extended_files_are_rejected(quick_key, monkeypatch):
    monkeypatch.setattr(encryption, "MESSAGE_BYTES", 8)
    file = b"".join(encrypt_stream(quick_key, b"label", [b"twenty bytes of text"]))
    assert b"".join(decrypt_stream("passphrase", [file])) == b"labeltwenty bytes of text"

    def get_error_code(damaged, passphrase="passphrase"):
        with pytest.raises(Invalid) as raised:
            list(decrypt_stream(passphrase, [damaged]))
        return raised.value.code

    assert get_error_code(file, "another") == "wrong_passphrase"
    assert {get_error_code(file[:end]) for end in range(1, len(file))} == {"cut_backup"}
    assert get_error_code(b"") == get_error_code(b"PK\3\4") == "not_a_backup"
    assert get_error_code(file + b"\0") == "altered_backup"
    assert get_error_code(file[:15] + b"\2" + file[16:]) == "newer_backup"
    for offset in range(len(file)):
        assert get_error_code(file[:offset] + bytes([file[offset] ^ 4]) + file[offset + 1 :])


def encode_special(path, kind, target=""):
    return pax.encode_header(pax.Member(path, kind, Metadata(0, 0, 0o644), target))


def test_no_entry_escapes_the_directory_or_traverses_a_symlink(scratch_directory):
    outside = scratch_directory / "outside"
    outside.mkdir()
    (outside / "file").write_text("mine")
    before, symlink = (
        snapshot_tree(scratch_directory / "outside"),
        encode_special(f"{BASE}/link", pax.SYMLINK, str(outside)),
    )
    archives = [
        [encode_bytes(f"{outside}/new", b"x")],
        [encode_bytes(f"{BASE}/../../../../outside/new", b"x")],
        [symlink, encode_bytes(f"{BASE}/link/new", b"x")],
        [symlink, encode_directory(f"{BASE}/link"), encode_bytes(f"{BASE}/link/new", b"x")],
        [
            encode_special(f"{BASE}/a", pax.SYMLINK, f"{outside}/file"),
            encode_bytes(f"{BASE}/a", b"x"),
        ],
        [symlink, encode_special(f"{BASE}/a", pax.HARDLINK, f"{BASE}/link/file")],
        [encode_special(f"{BASE}/a", pax.HARDLINK, f"{outside}/file")],
        [encode_special("home/log.jsonl", pax.SYMLINK, f"{outside}/file")],
        [symlink, encode_special("home/tasks", pax.HARDLINK, f"{BASE}/link")],
        [encode_special(f"{BASE}/disk", b"4")],
        [encode_directory("home/programs")],
        [encode_directory("etc"), encode_bytes("etc/shadow", b"x")],
        [b"x" * 512],
    ]
    for number, archive in enumerate(archives):
        with pytest.raises(Invalid, match="cannot be restored"):
            unpack_into(
                scratch_directory / str(number),
                [*PARENT_ENTRIES, encode_directory(BASE), *archive, pax.END_OF_ARCHIVE],
            )
    assert snapshot_tree(outside) == before
    assert (outside / "file").stat().st_nlink == 1
