"""Installer and updater input: seeds, recovery keys, feeds, boot entries and TPM event logs."""

import hashlib
import io
import re
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from hypothesis import example
from hypothesis import strategies as st
from nacl.signing import SigningKey

from appliance.encryption import measurements
from appliance.encryption.recovery import hash_recovery_key, parse_recovery_key
from appliance.errors import ApplianceError
from appliance.installer.disks import Disk, find_disk
from appliance.installer.seed import Seed, parse_seed
from appliance.updater import bundle, feed, release
from appliance.updater.boot_entries import BootEntries
from appliance.updater.release import Release, sign_release, verify_release
from box.errors import Invalid
from box.models.base import validate_request
from box.models.update import FeedRequest
from box.store.updates import Origin
from tests.fuzz.bounds import fuzz_with, limit_resources
from tests.fuzz.inputs import (
    encode_json,
    mutate_bytes,
    mutate_json,
    mutate_text,
    vary_env_file_format,
    vary_formatting,
)
from tests.fuzz.peers import create_preloaded_socket_pair
from tools.seed import format_seed

RECOVERY_KEY = "-".join(["cbdefghi", "jklnrtuv"] * 4)
SEED = f"""\
# The second disk
DISK=/dev/sdb
export NAME='The box' # in the hall
TOKEN={"t" * 20}
FEED=updates.test/gurtos
ENCRYPTION=passphrase
PASSPHRASE="five words \\"chosen\\" at random"
RECOVERY_KEY={RECOVERY_KEY}
""".encode()
SIGNING_KEY = SigningKey(bytes(32))
ORIGIN = Origin(image="gurtos-server", feed=None, keys=[bytes(SIGNING_KEY.verify_key).hex()])
PART = {"name": "uki", "size": 6, "sha256": hashlib.sha256(b"kernel").hexdigest()}
RELEASE = Release(image=ORIGIN.image, version="1.2.3", usr_hash="0" * 64, parts=[PART])
SIGNED_MANIFEST = sign_release(RELEASE, [SIGNING_KEY])
RESPONSES = [
    b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(SIGNED_MANIFEST), SIGNED_MANIFEST),
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n"
    % (len(SIGNED_MANIFEST), SIGNED_MANIFEST),
    b"HTTP/1.1 302 Found\r\nLocation: http://mirror.test:80/gurtos\r\n\r\n",
]
UKI_DIGEST = "ab" * 32
SHA1 = {"hashAlg": "sha1", "digest": "ef" * 20}
EVENT_LOG = [
    {"pcr": 0, "digests": [{"hashAlg": "sha256", "digest": "cd" * 32}]},
    {"pcr": 4, "digests": [SHA1, {"hashAlg": "sha256", "digest": UKI_DIGEST}]},
]


@fuzz_with(mutate_bytes(SEED))
def test_mutated_seed_is_rejected_or_round_trips(content):
    try:
        with limit_resources():
            seed = parse_seed(content)
    except ApplianceError:
        return
    assert parse_seed(format_seed(seed).encode()) == seed


@fuzz_with(
    vary_env_file_format(
        {"DISK": "/dev/sdb", "NAME": "The box", "ENCRYPTION": "TPM", "FEED": "a.test/b"}
    )
)
def test_seed_parsing_ignores_file_formatting(text):
    assert parse_seed(text.encode()) == Seed("/dev/sdb", "The box", None, "https://a.test/b", "tpm")


@fuzz_with(st.lists(st.sampled_from(["", " ", "# a note"])), st.sampled_from(["\n", "\r\n", "\r"]))
@example([""], "\n")
def test_seed_error_reports_the_line_number(preceding_lines, newline):
    with pytest.raises(ApplianceError, match=f"Line {len(preceding_lines) + 2} "):
        parse_seed(newline.join(["DISK=sda", *preceding_lines, "two words"]).encode())


@fuzz_with(mutate_text(RECOVERY_KEY, RECOVERY_KEY.upper().replace("-", " ")))
@example("\udcff")
def test_recovery_key_has_one_canonical_form_and_hash(text):
    try:
        key = parse_recovery_key(text)
    except ApplianceError:
        assert hash_recovery_key(text) != hash_recovery_key(RECOVERY_KEY)
    else:
        assert re.fullmatch(r"[a-v]{8}(-[a-v]{8}){7}", key)
        assert (parse_recovery_key(key), hash_recovery_key(key)) == (key, hash_recovery_key(text))


@fuzz_with(vary_formatting(RECOVERY_KEY), st.sampled_from(["-", "", " ", "\r\n"]))
def test_recovery_key_parsing_ignores_case_and_separators(text, separator):
    assert parse_recovery_key(text.replace("-", separator)) == RECOVERY_KEY


@fuzz_with(mutate_text("/dev/sdb", "sdb"))
def test_find_disk_matches_only_the_device_name(text):
    disk = Disk(Path("/dev/sdb"), "Disk", 1 << 40, "", has_gurtos=False, rejection_reason=None)
    with limit_resources(), suppress(ApplianceError):
        assert find_disk([disk], text) == disk
        assert "sdb" in text


@fuzz_with(mutate_bytes(SIGNED_MANIFEST + b"kernel"))
def test_mutated_bundle_is_rejected_or_yields_the_signed_content(scratch_directory, content):
    file = io.BytesIO(content)
    with limit_resources(), suppress(ApplianceError):
        verified_release = verify_release(file.readline(release.MAX_MANIFEST_BYTES), ORIGIN)
        bundle.unpack_bundle(file, verified_release, scratch_directory, lambda fraction: None)
        assert (verified_release, (scratch_directory / "uki").read_bytes()) == (RELEASE, b"kernel")


@fuzz_with(mutate_json(RELEASE.model_dump()))
@example(b"{}")
def test_manifest_with_a_valid_signature_is_still_validated(text):
    signature = SIGNING_KEY.sign(release._SIGNATURE_CONTEXT + text).signature.hex()
    line = encode_json({"release": text.decode(errors="replace"), "signatures": [signature]})
    with limit_resources(), suppress(ApplianceError):
        assert release.is_newer(verify_release(line, ORIGIN).version, "0.0")


def fetch_release_with_response(feed_url, response):
    """Fetch the latest release from `feed_url`, with every connection receiving `response`."""
    with ExitStack() as stack, pytest.MonkeyPatch.context() as monkeypatch:

        def connect(connection):
            connection.sock, _ = map(stack.enter_context, create_preloaded_socket_pair(response))

        monkeypatch.setattr("http.client.HTTPConnection.connect", connect)
        monkeypatch.setattr("urllib.request.getproxies", dict)
        monkeypatch.setattr("urllib.request._opener", None)
        with limit_resources():
            return feed.fetch_latest_release(feed_url, ORIGIN)


@fuzz_with(mutate_bytes(*RESPONSES))
@example(RESPONSES[2].replace(b"//", b"//["))
@example(RESPONSES[1].replace(b"\r\n\r\n", b"\r\n\r\n-", 1))
@example(RESPONSES[2].replace(b"gurtos", "é".encode() * 32_000))
def test_mutated_feed_response_is_rejected_or_yields_the_signed_release(response):
    with suppress(ApplianceError):
        assert fetch_release_with_response("http://updates.test", response) == RELEASE


@fuzz_with(mutate_text("updates.test:80/gurtos/", "[fd00::5]/a b"))
def test_any_valid_feed_url_is_fetched_or_raises_appliance_error(text):
    with suppress(Invalid, ApplianceError):
        feed_url = validate_request({"feed": f"http://{text}"}, FeedRequest).feed
        assert fetch_release_with_response(feed_url, RESPONSES[0]) == RELEASE


def test_feed_url_may_contain_non_ascii_characters():
    assert fetch_release_with_response("http://报告.test/mises à jour", RESPONSES[0]) == RELEASE


counters = st.from_regex(r"(\+[0-9]{1,2}(-[0-9]{1,2})?)?", fullmatch=True)


@fuzz_with(counters, mutate_text("gurtos_1.2.30+2.efi", "gurtos_1.2.3.1.efi", "gurtos_1x2x3.efi"))
@example(counter="+09-1", other_name="other")
def test_entry_with_tries_left_is_bootable_regardless_of_other_files(
    scratch_directory, counter, other_name
):
    (entry_directory := scratch_directory / "EFI/Linux").mkdir(parents=True, exist_ok=True)
    entries, entry_path = (
        BootEntries(scratch_directory),
        entry_directory / f"gurtos_1.2.3{counter}.efi",
    )
    for file in entry_directory.iterdir():
        file.unlink()
    entry_path.touch()
    if not re.match(r"gurtos_1\.2\.3(\+[0-9-]*)?\.efi", other_name) and "/" not in other_name:
        with suppress(OSError, ValueError):
            (entry_directory / other_name).touch(exist_ok=False)
    assert entries.can_boot("1.2.3") == (not counter or int(counter.partition("-")[0]) > 0)
    assert entries.get_uki_path("1.2.3") == entry_path


@fuzz_with(mutate_json(EVENT_LOG))
@example(b'[{"digests": []}]')
def test_tpm_event_log_is_accepted_only_if_it_replays_to_the_pcr(monkeypatch, event_log):
    monkeypatch.setattr(measurements, "run_command", lambda *_: event_log.decode(errors="replace"))
    monkeypatch.setattr(
        measurements, "read_pcr", lambda _: measurements.replay_digests([UKI_DIGEST])
    )
    with limit_resources(), suppress(ApplianceError):
        assert measurements.read_boot_measurements([UKI_DIGEST]) == [UKI_DIGEST]
