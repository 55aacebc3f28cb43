"""Update file verification, and boot entry names."""

import argparse
import io
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nacl.signing import SigningKey

from appliance.errors import ApplianceError
from appliance.updater.boot_entries import BootEntries
from appliance.updater.bundle import describe_part, pack_bundle, unpack_bundle
from appliance.updater.release import (
    MAX_MANIFEST_BYTES,
    Release,
    is_newer,
    sign_release,
    verify_release,
)
from tools.boot_key import BootKey
from tools.commands import ToolError
from tools.image import Image
from tools.release import create_images
from tools.signing import GENERATE_KEY_COMMAND

OLD_KEY, NEW_KEY = SigningKey(b"o" * 32), SigningKey(b"n" * 32)
ORIGIN = Image("server", keys=[OLD_KEY]).origin
CONTENTS = {"uki": b"kernel\n" * 40, "verity": b"", "usr": b"system\n" * 90}
RELEASE = Release(image="gurtos-server", version="1.2.3", usr_hash="0" * 64, parts=[])


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("update")


@pytest.fixture(scope="module")
def update(directory):
    files = {name: directory / f"{name}.raw" for name in CONTENTS}
    for name, file in files.items():
        file.write_bytes(CONTENTS[name])
    parts = [describe_part(name, file) for name, file in files.items()]
    pack_bundle(RELEASE.model_copy(update={"parts": parts}), files, [OLD_KEY], directory / "bundle")
    return (directory / "bundle").read_bytes()


def verify_and_unpack(data, directory):
    stream = io.BytesIO(data)
    release = verify_release(stream.readline(MAX_MANIFEST_BYTES), ORIGIN)
    unpack_bundle(stream, release, directory, lambda fraction: None)
    return release, {name: (directory / name).read_bytes() for name in CONTENTS}


def test_bundle_round_trips(update, directory):
    assert verify_and_unpack(update, directory)[1] == CONTENTS


@settings(derandomize=True, deadline=None, max_examples=300)
@given(data=st.data())
def test_bit_flip_or_truncation_never_changes_unpacked_content(update, directory, data):
    offset = data.draw(st.integers(0, len(update) - 1))
    with pytest.raises(ApplianceError):
        verify_and_unpack(update[:offset], directory)
    altered = bytearray(update)
    altered[offset] ^= 1 << data.draw(st.integers(0, 7))
    try:
        accepted = verify_and_unpack(bytes(altered), directory)
    except ApplianceError:
        return
    # Some flips are harmless, such as the case of a hexadecimal digit in the signature.
    assert accepted == verify_and_unpack(update, directory)


def test_update_for_another_image_is_rejected():
    debug = RELEASE.model_copy(update={"image": "gurtos-server-debug"})
    with pytest.raises(ApplianceError, match="is for gurtos-server-debug"):
        verify_release(sign_release(debug, [OLD_KEY]), ORIGIN)


def test_retired_key_is_trusted_only_by_older_images():
    rotated = Image("server", keys=[NEW_KEY], retired_keys=[OLD_KEY])
    for origin in (ORIGIN, rotated.origin):
        assert verify_release(sign_release(RELEASE, rotated.signing_keys), origin) == RELEASE
    with pytest.raises(ApplianceError, match="no valid signature"):
        verify_release(sign_release(RELEASE, [OLD_KEY]), rotated.origin)


def test_versions_are_compared_as_numbers():
    assert is_newer("1.10.0", "1.9.0")
    assert is_newer("1.9.0.1", "1.9.0")
    assert not is_newer("1.9.0", "1.9.0")


def test_counted_boot_entry_can_be_marked_good_or_bad(tmp_path):
    entries_directory = tmp_path / "EFI/Linux"
    entries_directory.mkdir(parents=True)
    for name in ("gurtos_1.0.0.efi", "gurtos_1.0.0.1+0-2.efi", "gurtos_draft.tmp", "other.efi"):
        (entries_directory / name).write_text(name)
    entries = BootEntries(tmp_path)
    entries.remove_all_except("1.0.0")
    entries.add_with_boot_counter("1.1.0", entries_directory / "other.efi")
    assert {f.name for f in entries_directory.iterdir()} == {
        "gurtos_1.0.0.efi",
        "gurtos_1.1.0+2.efi",
        "other.efi",
    }
    assert (entries.can_boot("1.1.0"), entries.is_good("1.1.0")) == (True, False)
    entries.mark_bad("1.1.0")
    assert (entries.can_boot("1.1.0"), entries.has_entry("1.1.0")) == (False, True)
    entries.mark_good("1.1.0")
    assert entries.is_good("1.1.0")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"version": "1.0"}, "is no version"),
        ({"version": "v1.2.3"}, "already holds 1.2.3"),
        ({"feed": "ftp://example.org"}, "Give a web address"),
        ({"key": ["missing.pem"]}, "Cannot read the key"),
        ({"key": ["gurtos-server_1.2.3.update"]}, "not an ed25519 private key"),
        ({"boot_key": "key.pem"}, "not an RSA key"),
    ],
)
def test_invalid_release_arguments_are_rejected_before_build(tmp_path, change, reason):
    subprocess.run([*GENERATE_KEY_COMMAND, tmp_path / "key.pem"], check=True)
    (tmp_path / "gurtos-server_1.2.3.update").touch()
    development = BootKey.get_development_key().file

    def plan_images(
        version="2.0.0",
        feed="example.org/feed",
        key=("key.pem",),
        boot_key=development,
        edition=None,
    ):
        keys = {"key": [tmp_path / name for name in key], "retired_key": []}
        keys |= {"boot_key": tmp_path / boot_key, "edition": edition}
        return create_images(
            argparse.Namespace(version=version, feed=feed, output=tmp_path, **keys)
        )

    feeds = {image.edition: image.origin.feed for image in plan_images()}
    assert feeds == dict.fromkeys(["personal", "server"], "https://example.org/feed")
    assert [image.name for image in plan_images(edition="server")] == ["gurtos-server"]
    with pytest.raises(ToolError, match=reason):
        plan_images(**change)
