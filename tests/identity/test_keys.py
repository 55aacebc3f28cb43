import os
import stat

import pytest
from nacl.signing import SigningKey

from identity.keys import CorruptKeyError, ensure_identity

# RFC 8032, section 7.1, test 1.
SEED = bytes.fromhex("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60")
PUBLIC = bytes.fromhex("d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a")


class PowerFailure(BaseException):
    pass


def get_file_modes(directory):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in directory.iterdir()}


def test_key_is_generated_once(tmp_path):
    directory = tmp_path / "box"
    public_key = ensure_identity(directory)
    assert get_file_modes(directory) == {"identity.key": 0o600, "identity.pub": 0o644}
    assert (directory / "identity.pub").read_bytes() == public_key
    inodes = [path.stat().st_ino for path in directory.iterdir()]
    assert ensure_identity(directory) == public_key
    assert [path.stat().st_ino for path in directory.iterdir()] == inodes
    assert ensure_identity(tmp_path / "another box") != public_key


@pytest.mark.parametrize("stale", [None, b"", bytes(32)])
def test_public_key_is_derived_from_seed(tmp_path, stale):
    (tmp_path / "identity.key").write_bytes(SEED)
    if stale is not None:
        (tmp_path / "identity.pub").write_bytes(stale)
    assert ensure_identity(tmp_path) == PUBLIC
    assert (tmp_path / "identity.pub").read_bytes() == PUBLIC


@pytest.mark.parametrize("corrupt_seed", [b"", SEED[:31], SEED + b"\n"])
def test_corrupt_key_is_reported_and_preserved(tmp_path, corrupt_seed):
    (tmp_path / "identity.key").write_bytes(corrupt_seed)
    with pytest.raises(CorruptKeyError, match=f"identity.key holds {len(corrupt_seed)} bytes"):
        ensure_identity(tmp_path)
    assert (tmp_path / "identity.key").read_bytes() == corrupt_seed


@pytest.mark.parametrize("successful_sync_count", range(5))
def test_interrupted_generation_is_completed_by_next_run(
    tmp_path, monkeypatch, successful_sync_count
):
    remaining = iter(range(successful_sync_count))

    def fail_fsync(fd):
        if next(remaining, None) is None:
            if stat.S_ISREG(os.fstat(fd).st_mode):
                os.ftruncate(fd, 0)
            raise PowerFailure

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_fsync)
        with pytest.raises(PowerFailure):
            ensure_identity(tmp_path)
    key = tmp_path / "identity.key"
    surviving_seed = key.read_bytes() if key.exists() else None

    public_key = ensure_identity(tmp_path)
    assert surviving_seed in (None, key.read_bytes())
    assert public_key == bytes(SigningKey(key.read_bytes()).verify_key)
    assert get_file_modes(tmp_path) == {"identity.key": 0o600, "identity.pub": 0o644}
