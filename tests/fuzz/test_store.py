"""Parsing of stored state that is corrupt or was edited by hand."""

import base64
import hashlib
import os
from contextlib import suppress

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from hypothesis import example
from hypothesis import strategies as st
from nacl.signing import SigningKey

from box.auth import pairing
from box.auth.certificates import describe_certificate, generate_self_signed
from box.changes.manifest import Manifest
from box.errors import CannotStart, Conflict
from box.eventlog import lines
from box.eventlog.head import Head, read_head
from box.eventlog.verify import verify_log
from box.eventlog.writer import LogWriter
from box.models.event_types import TaskStepped
from box.models.settings import Settings
from box.setup import first_start
from box.store.config import Config
from box.store.files import read_model, write_model
from box.store.layout import FORMAT_VERSION, Home
from box.targets.directory.apply.undo_store import KeptRecord
from box.vault import parser as vault_parser
from tests.fuzz.bounds import fuzz_with, limit_resources
from tests.fuzz.inputs import (
    encode_json,
    mutate_bytes,
    mutate_json,
    mutate_text,
    vary_env_file_format,
    vary_formatting,
)

SIGNING_KEY = SigningKey(bytes(32))
VAULT = """\ufeff# Keys\r\nexport A='one' # mine\r\nb = "two\\"\nlines"\nA=three\n\nC=four#4 \n"""
VAULT_VALUES = st.text(min_size=1).filter(lambda text: text[0] != "\ufeff")
KEYS = {"ANTHROPIC_API_KEY": "sk-a_B=", "ANTHROPIC_BASE_URL": "http://127.0.0.1:11434"}
ENTRY = {"kind": "file", "sha256": "0" * 64, "size": 1, "mode": 0o644}
METADATA = {"uid": 1000, "gid": 1000, "mode": 0o644, "mtimeNs": 1, "xattrs": {"user.a": "00"}}
SAMPLES_BY_MODEL = {
    Settings: {"name": "Box", "defaultHosts": ["a.test"], "fromANewerVersion": 1},
    Manifest: {"changes": [{"path": "\udce9", "before": None, "after": ENTRY}]},
    KeptRecord: {"paths": ["a"], "saved": {"a": METADATA}},
}


def build_signed_log(count):
    log, head = b"", Head(0, lines.GENESIS_HASH)
    for seq in range(1, count + 1):
        line = encode_json({"seq": seq, "type": "task.step", "text": "报", "prev": head.hash})
        log, head = log + line + b"\n", Head(seq, lines.hash_line(line))
    return log, head.sign_with(SIGNING_KEY)


LOG, HEAD = build_signed_log(3)


@pytest.fixture
def home(scratch_directory, monkeypatch):
    for sync in ("fsync", "fdatasync"):
        monkeypatch.setattr(os, sync, lambda fd: None)
    return Home(scratch_directory)


@fuzz_with(mutate_bytes(LOG))
@example(log=LOG + b"[" * 5000 + b"\n")
@example(log=LOG.replace(b": 2,", b": %s," % (b"9" * 5000)))
def test_log_corruption_is_detected_and_appending_still_works(home, log):
    home.log.write_bytes(log)
    home.log_head.write_bytes(HEAD.to_bytes())
    is_intact = log[: log.rfind(b"\n") + 1] == LOG
    with limit_resources():
        assert verify_log(home.log, home.log_head, SIGNING_KEY.verify_key).ok == is_intact
        writer = LogWriter(home, SIGNING_KEY)
        [event] = writer.write([TaskStepped(task="t")])
        writer.close()
    assert lines.parse_record(home.log.read_bytes().split(b"\n")[-2]) == event


@fuzz_with(mutate_json(vars(HEAD)))
@example(content=b'{"seq": 1e999}')
@example(content=b"[" * 5000)
def test_only_the_signed_log_head_verifies(home, content):
    home.log.write_bytes(LOG)
    home.log_head.write_bytes(content)
    with limit_resources():
        if verify_log(home.log, home.log_head, SIGNING_KEY.verify_key).ok:
            head = read_head(home.log_head)
            assert (head.seq, head.hash) == (HEAD.seq, HEAD.hash)
        LogWriter(home, SIGNING_KEY).close()


@fuzz_with(
    st.one_of(
        st.tuples(st.just(model), mutate_json(sample)) for model, sample in SAMPLES_BY_MODEL.items()
    )
)
@example(model_and_content=(Settings, b"[" * 100_000))
def test_mutated_state_file_is_rejected_or_round_trips(home, model_and_content):
    (model, content), file = model_and_content, home.path / "state.json"
    file.write_bytes(content)
    try:
        with limit_resources():
            value = read_model(file, model)
    except Conflict:
        assert file.read_bytes() == content
    else:
        write_model(file, value)
        assert read_model(file, model) == value


@fuzz_with(vary_env_file_format(KEYS))
def test_vault_parsing_ignores_file_formatting(text):
    assert (vault_parser.parse_values(text), vault_parser.find_invalid_lines(text)) == (KEYS, [])


@fuzz_with(
    vary_formatting("K7QM-2X0D-9H1C"), st.sampled_from(["-", "", " "]), st.sampled_from("1Il")
)
def test_pairing_code_ignores_case_separators_and_lookalike_characters(text, separator, digit_one):
    text = text.replace("-", separator).replace("1", digit_one).replace("0", "o")
    assert (
        pairing._hash_code(text)
        == pairing._hash_code("K7QM-2X0D-9H1C")
        != pairing._hash_code("K7QM-2X0D-9H1D")
    )


@fuzz_with(mutate_text(VAULT), st.sampled_from("ABD"), st.none() | VAULT_VALUES)
def test_edit_of_any_parsable_vault_changes_only_one_key(text, name, value):
    with limit_resources():
        old_values, edited_text = (
            vault_parser.parse_values(text),
            vault_parser.set_value(text, name, value),
        )
    if not vault_parser.find_invalid_lines(text):
        assert vault_parser.parse_values(edited_text) == {
            k: v for k, v in (old_values | {name: value}).items() if v
        }


@fuzz_with(
    st.text(st.characters(codec="ascii"), min_size=1, max_size=64),
    st.none() | st.lists(st.sampled_from(["box", "x" * 63]), max_size=6),
)
def test_certificate_pin_matches_the_cryptography_library(common_name, names):
    pem = b"".join(generate_self_signed(common_name, server_names=names))
    key = x509.load_pem_x509_certificate(pem).public_key()
    der = key.public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    pin = base64.b64encode(hashlib.sha256(der).digest()).decode()
    assert describe_certificate(pem, supplied=False).pin == f"sha256//{pin}"


@fuzz_with(mutate_text("7700"), mutate_text("[::1]", "localhost"))
@example("9" * 5000, "")
def test_mutated_environment_is_rejected_or_gives_a_valid_port(port, listen):
    for environment in ({"BOX_PORT": port}, {"BOX_LISTEN": listen}):
        with suppress(CannotStart):
            assert 0 <= Config.from_environment(environment).port <= 65535


@fuzz_with(mutate_bytes(b"%d\n" % FORMAT_VERSION))
@example(content=b"9" * 5000)
def test_only_a_supported_state_format_is_accepted(home, content):
    (home.path / "format").write_bytes(content)
    with limit_resources(), suppress(CannotStart):
        home._check_format()
        assert int(content) <= FORMAT_VERSION


@fuzz_with(mutate_bytes(b"\xef\xbb\xbfgurt_%s\r\n" % (b"t" * 20)))
def test_seed_token_is_ignored_or_is_ascii_without_whitespace(
    scratch_directory, monkeypatch, content
):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(scratch_directory))
    (scratch_directory / first_start.CREDENTIAL).write_bytes(content)
    if token := first_start._read_seed_token():
        assert token.encode("ascii") in content
        assert token.split() == [token]
