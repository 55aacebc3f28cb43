"""Validation of hosts, URLs, paths and request bodies."""

import json
import os
import socket
from contextlib import suppress

import pytest
from hypothesis import example
from hypothesis import strategies as st

from box.errors import Invalid
from box.linux.accounts import Account
from box.models.backup import BackupRequest
from box.models.base import parse_json, to_json
from box.models.changes import KeepRequest
from box.models.hosts import HostRule, is_ip_address, normalize_host, normalize_url
from box.models.paths import normalize_relative_path
from box.models.settings import Settings
from box.models.tasks import NewTask
from box.models.vault import VaultValue
from box.models.webhook import WebhookChoice
from box.targets.directory.rules import resolve_user_path
from tests.fuzz.bounds import fuzz_with, limit_resources
from tests.fuzz.inputs import (
    LONG_LABEL,
    encode_json,
    file_names,
    mutate_json,
    mutate_text,
    vary_formatting,
)

BODIES = {
    NewTask: {"prompt": "Sort", "budgetCents": 5, "hosts": ["*.a.test:80"], "folders": ["~/a"]},
    Settings: {"name": "Box", "agentFolders": ["/srv"], "defaultHosts": ["[fd00::5]:80"]},
    KeepRequest: {"paths": ["a/b", "./c/"]},
    WebhookChoice: {"url": "https://me:word@ntfy.test/topic", "portal": "box.local:7700"},
    VaultValue: {"value": " key "},
    BackupRequest: {"passphrase": "five words chosen at random"},
}


@fuzz_with(
    st.one_of(st.tuples(st.just(model), mutate_json(sample)) for model, sample in BODIES.items())
)
@example((WebhookChoice, encode_json({"url": "a.test/".ljust(2000, "x"), "portal": "a.test"})))
def test_mutated_body_is_rejected_or_round_trips(model_and_body):
    model, body = model_and_body
    try:
        with limit_resources():
            parsed = parse_json(body, model)
    except Invalid as error:
        assert json.loads(to_json(error.body))["error"].endswith(".")  # noqa: PT017
    else:
        assert parse_json(to_json(parsed), model) == parsed


@fuzz_with(mutate_text("Example.test.", "bücher.test", "192.0.2.1", "::ffff:192.0.2.1", "0x7f.1"))
@example(LONG_LABEL)
def test_host_normalization_is_idempotent_and_no_name_parses_as_an_ip(text):
    try:
        with limit_resources():
            host = normalize_host(text)
    except ValueError:
        return
    assert normalize_host(host) == host
    if not is_ip_address(host):
        with pytest.raises(OSError, match="illegal IP address"):
            socket.inet_aton(host)


@fuzz_with(mutate_text("*.example.test:443", "https://me@nas.local:5000/a", "[fd00::5]:80", "'*'"))
def test_host_rule_round_trips_and_matches_no_lookalike_host(text):
    try:
        with limit_resources():
            rule = HostRule.parse(text)
    except ValueError as error:
        assert "is not a host such as" in str(error)  # noqa: PT017
        return
    assert HostRule.parse(str(rule)) == rule
    if rule.host:
        lookalikes = (f"x{rule.host}", f"{rule.host}.x{rule.host}")
        assert not any(rule.matches(name, rule.port or 1) for name in lookalikes)


QUOTES = ("", "'", '"')


@fuzz_with(
    vary_formatting("https://*.example.test:443/", QUOTES),
    vary_formatting("http://a.test:80", QUOTES),
)
def test_host_rules_and_urls_ignore_case_quotes_and_whitespace(rule_text, url):
    assert HostRule.parse(rule_text) == HostRule("example.test", 443, wildcard=True)
    assert normalize_url(url).lower() == "http://a.test:80"


@fuzz_with(mutate_text("./a//b/", "a/../b", "/报告.txt") | st.lists(file_names).map("/".join))
def test_relative_path_cannot_escape_its_directory(text):
    with suppress(ValueError):
        path = normalize_relative_path(text)
        assert os.path.normpath(f"/top/{text}") == f"/top/{path}".removesuffix("/")
        assert all(len(os.fsencode(name)) <= 255 for name in path.split("/"))


@fuzz_with(file_names, st.sampled_from(["~", "~me", "{}", "{}/x/.."]), st.sampled_from(QUOTES))
def test_directory_resolution_handles_tilde_quotes_and_whitespace(
    scratch_directory, name, home, quote
):
    (scratch_directory / name).mkdir(exist_ok=True)
    owner, text = (
        Account("me", 1000, 1000, (), str(scratch_directory)),
        f"{home.format(scratch_directory)}/{name}",
    )
    assert resolve_user_path(f" {quote}{text}/{quote}\n", owner) == scratch_directory / name
    assert resolve_user_path(f"~/{name}", owner) == scratch_directory / name
