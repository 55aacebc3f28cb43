import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from box.changes.git.config import ConfigEntry, parse_git_config

TOKENS = [
    *("[core]", '[a "B c"]', '[a "q\\"x"]', "[a.b]", "\ufeff", "\n", "\r\n", " ", "\t"),
    *("pager", "Key", "=", " = ", "value", '"', "\\\n", "\\\\", "#", ";", "\npager=x"),
]


@given(st.lists(st.sampled_from(TOKENS), max_size=12))
def test_the_parser_finds_every_key_that_git_finds(tokens):
    data = ("[core]" + "".join(tokens)).encode()
    command = ["git", "config", "--file", "-", "--list", "--name-only", "-z"]
    result = subprocess.run(command, input=data, capture_output=True, cwd="/")
    try:
        keys = [entry.key for entry in parse_git_config(data)]
    except ValueError:
        return  # the caller warns about a file that it cannot parse
    if result.returncode == 0:
        assert keys == result.stdout.decode().lower().split("\0")[:-1]


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("core.sshcommand", "x", True),
        ("filter.a.b.smudge", "x", True),
        ("credential.https://host.helper", "x", True),
        ("includeif.gitdir:/.path", "x", True),
        ("pager.log", "x", True),
        ("remote.origin.url", "ext::sh", True),
        ("submodule.a.update", "!x", True),
        ("alias.r", "rebase --exec x", True),
        ("core.fsmonitor", "true", False),
        ("pager.log", "false", False),
        ("submodule.a.update", "rebase", False),
        ("branch.editor.merge", "refs/heads/editor", False),
        ("alias.co", "checkout", False),
    ],
)
def test_entries_that_name_a_command(key, value, expected):
    assert ConfigEntry(key, value).names_command == expected
