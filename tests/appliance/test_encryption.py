"""Encryption prompts and PCR calculations. The image tests cover a real TPM."""

import hashlib
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pexpect.fdpexpect import fdspawn

from appliance.console import Console
from appliance.encryption.config import EncryptionConfig, MachineInfo, resolve_encryption_config
from appliance.encryption.measurements import predict_boot_pcr, replay_digests
from appliance.encryption.recovery import (
    generate_recovery_key,
    hash_recovery_key,
    parse_recovery_key,
)
from appliance.errors import ApplianceError

KEY = "-".join(["cbdefghi", "jklnrtuv"] * 4)
PASSPHRASE = "correct horse battery"
WITH_TPM = MachineInfo(tpm_error=None, secure_boot=True, is_server=True)
SERVER = MachineInfo(tpm_error="it has no TPM", secure_boot=True, is_server=True)
DESKTOP = MachineInfo(tpm_error="it has no TPM", secure_boot=True, is_server=False)


@contextmanager
def start_dialog(machine, seed_config=None):
    """Yield the user's terminal, and a future for the resolved configuration."""
    controller_fd, terminal_fd = os.openpty()
    with ThreadPoolExecutor() as pool:
        future = pool.submit(
            resolve_encryption_config, Console([terminal_fd]), machine, seed_config
        )
        try:
            yield fdspawn(controller_fd, timeout=120, encoding="utf-8"), future
        finally:
            os.close(controller_fd)
            os.close(terminal_fd)


def respond_to_prompt(terminal, prompt, text):
    terminal.expect(prompt + "[^\n]*: ")
    output = terminal.before
    terminal.sendline(text)
    return output


def confirm_recovery_key(terminal):
    output = respond_to_prompt(terminal, "Type saved", "")
    assert len(output.partition("\x1b[3J")[2].splitlines()) < 24
    respond_to_prompt(terminal, "Type saved", " Saved ")
    return re.search(r"(\w{8}-){7}\w{8}", output)[0]


def test_tpm_default_prompts_only_for_recovery_key_confirmation():
    with start_dialog(WITH_TPM) as (terminal, future):
        respond_to_prompt(terminal, "Press Enter to use the TPM", "")
        key = confirm_recovery_key(terminal)
        assert future.result(120) == EncryptionConfig("tpm", None, key)
        terminal.expect_exact("\x1b[2J")


@pytest.mark.parametrize("seed_config", [None, EncryptionConfig()])
def test_server_without_tpm_is_unencrypted_only_on_request(seed_config):
    with start_dialog(SERVER, seed_config) as (terminal, future):
        for text in ("", "yes", "tpm", "UNENCRYPTED"):
            assert not future.done()
            respond_to_prompt(terminal, "Type passphrase or unencrypted", text)
        assert future.result(120) == EncryptionConfig("none")


def test_desktop_without_tpm_prompts_for_passphrase_without_echo():
    with start_dialog(DESKTOP) as (terminal, future):
        assert "because it has no TPM" in respond_to_prompt(
            terminal, "Choose a passphrase", "short"
        )
        assert "12 to 256" in respond_to_prompt(
            terminal, "Choose a passphrase", "Zoë's long passphrase"
        )
        assert "US keyboard" in respond_to_prompt(terminal, "Choose a passphrase", PASSPHRASE)
        assert PASSPHRASE not in respond_to_prompt(terminal, "Type it again", "another one")
        assert "differ" in respond_to_prompt(terminal, "Choose a passphrase", PASSPHRASE)
        respond_to_prompt(terminal, "Type it again", f" {PASSPHRASE} ")
        key = confirm_recovery_key(terminal)
        assert future.result(120) == EncryptionConfig("passphrase", PASSPHRASE, key)


@pytest.mark.parametrize(
    ("machine", "seed_config", "kind"),
    [
        (WITH_TPM, EncryptionConfig(recovery_key=KEY), "tpm"),
        (WITH_TPM, EncryptionConfig(None, PASSPHRASE, KEY), "passphrase"),
        (SERVER, EncryptionConfig("passphrase", PASSPHRASE, KEY), "passphrase"),
        (WITH_TPM, EncryptionConfig("none"), "none"),
    ],
)
def test_complete_seed_needs_no_terminal(machine, seed_config, kind):
    expected = EncryptionConfig(kind, seed_config.passphrase, seed_config.recovery_key)
    assert resolve_encryption_config(Console([]), machine, seed_config) == expected


def test_seed_without_recovery_key_waits_for_confirmation():
    with start_dialog(WITH_TPM, EncryptionConfig("tpm")) as (terminal, future):
        key = confirm_recovery_key(terminal)
        assert future.result(120).recovery_key == key


def test_tpm_seed_is_rejected_without_tpm():
    with pytest.raises(ApplianceError, match="asks for the TPM, but it has no TPM"):
        resolve_encryption_config(Console([]), SERVER, EncryptionConfig("tpm", None, KEY))


@pytest.mark.parametrize(
    "entered_key", [KEY.upper(), KEY.replace("-", ""), f" {KEY.replace('-', ' ')}\r"]
)
def test_recovery_key_ignores_case_and_separators(entered_key):
    assert parse_recovery_key(entered_key) == KEY
    assert (
        hash_recovery_key(entered_key)
        == hash_recovery_key(KEY)
        != hash_recovery_key(generate_recovery_key())
    )


def test_pcr_extension_hashes_previous_value_and_digest():
    digest = hashlib.sha256(b"a program").digest()
    assert replay_digests([digest.hex()]) == hashlib.sha256(bytes(32) + digest).hexdigest()


@settings(derandomize=True, max_examples=30)
@given(st.lists(st.binary(min_size=32, max_size=32).map(bytes.hex), min_size=5, unique=True))
def test_prediction_replaces_only_uki_digests(digests):
    uki, kernel, new_uki, new_kernel, *loaders = digests
    for count in (1, 2):
        old, new = [uki, kernel], [new_uki, new_kernel]
        assert predict_boot_pcr(loaders + old[:count], old, new) == replay_digests(
            loaders + new[:count]
        )
