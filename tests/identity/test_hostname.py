import pytest

from identity.hostname import update_hostname_file

KEY = bytes(32)
# `head -c 32 /dev/zero | sha256sum`
NAME = "gurt-66687a"


@pytest.mark.parametrize("stored_hostname", [None, "", f"{NAME}\n", "gurt-bf07fe\n", "localhost\n"])
def test_default_hostname_is_derived_from_key(tmp_path, stored_hostname):
    file = tmp_path / "hostname"
    if stored_hostname is not None:
        file.write_text(stored_hostname)
    assert update_hostname_file(file, KEY) == NAME
    assert file.read_text() == f"{NAME}\n"


@pytest.mark.parametrize("custom_hostname", ["kitchen\n", "gurt-kitchen\n"])
def test_custom_hostname_is_preserved(tmp_path, custom_hostname):
    file = tmp_path / "hostname"
    file.write_text(custom_hostname)
    assert update_hostname_file(file, KEY) is None
    assert file.read_text() == custom_hostname
