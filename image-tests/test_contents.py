"""The contents of the ISOs, read without booting them."""

import re

import pytest
from iso_contents import extract_usr

from firewall.inbound import build_inbound_rules
from tools.wheels import REQUIREMENTS, get_image_pins

# The header and the start of a body, since libraries that parse keys hold the header alone.
PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\s+[A-Za-z0-9+/]{60}")


@pytest.fixture(scope="module")
def release_usr(release_iso, tmp_path_factory):
    return extract_usr(release_iso, tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def debug_usr(debug_iso, tmp_path_factory):
    return extract_usr(debug_iso, tmp_path_factory.mktemp("debug"))


@pytest.fixture(params=["release_usr", "debug_usr"])
def usr(request):
    return request.getfixturevalue(request.param)


def test_no_account_has_a_password(usr):
    etc = usr / "share/factory/etc"
    accounts = [line.split(":") for line in (etc / "passwd").read_text().splitlines()]
    passwords = dict(line.split(":")[:2] for line in (etc / "shadow").read_text().splitlines())
    assert {account[1] for account in accounts} == {"x"}
    assert set(passwords) == {account[0] for account in accounts}
    assert set(passwords.values()) <= {"*", "!", "!*"}
    assert list(usr.glob("lib/credstore/passwd.*")) == []


def test_there_is_no_private_key(usr):
    files = (path for path in usr.rglob("*") if path.is_file() and not path.is_symlink())
    with_keys = [path for path in files if PRIVATE_KEY.search(path.read_bytes())]
    # GnuTLS carries published keys for its self-test, which also proves that the search works.
    assert [path.name.partition(".")[0] for path in with_keys] == ["libgnutls"]
    for name in ("ssh_host_*", "authorized_keys*", "identity.key", "vault.env", "random-seed"):
        assert list(usr.rglob(name)) == []
    assert (usr / "share/factory/etc/machine-id").read_bytes() == b""


def test_only_a_debug_build_has_ssh(release_usr, debug_usr):
    assert (debug_usr / "sbin/sshd").exists()
    assert not (release_usr / "sbin/sshd").exists()
    rules = (release_usr / "share/factory/etc/nftables.conf").read_text()
    assert rules == build_inbound_rules(["server"])


def test_python_packages_match_the_lock_file(release_usr):
    pins = (pin.split()[0].split("==") for pin in get_image_pins(REQUIREMENTS.read_text()))
    installed = release_usr.glob("lib/gurtos/lib/python3*/site-packages/*.dist-info")
    versions = dict(path.stem.lower().split("-") for path in installed)
    del versions["gurtos"]
    assert versions == {name.replace("-", "_"): version for name, version in pins}


def test_release_size_is_bounded(release_iso):
    assert release_iso.stat().st_size <= 500_000_000
