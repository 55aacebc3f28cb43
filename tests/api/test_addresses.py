"""The address that comes with a pairing code."""

import pytest

from box.api.addresses import build_external_url
from box.linux.processes import run_program
from tests.api.callers import BOX_V4, Network, make_unix_caller


@pytest.mark.parametrize(
    ("host", "listen", "expected"),
    [
        ("box.example:8443", "127.0.0.1", "https://box.example:8443"),
        ("localhost:7700", "127.0.0.1", None),
        ("[::1]:7700", "fd00::5", "https://[fd00::5]:7700"),
    ],
)
def test_external_address_follows_host_header_and_listen_address(host, listen, expected):
    assert build_external_url(host, listen, 7700) == expected


def test_pairing_code_has_address_only_while_interface_is_up(server):
    def get_pairing_address():
        return make_unix_caller(server).call("POST", "/api/pair/start").expect_ok()["address"]

    assert get_pairing_address() is None
    with Network():
        assert get_pairing_address() == f"https://{BOX_V4}:{server.port}"
        run_program("ip", "link", "set", "lan", "down")
        assert get_pairing_address() is None
