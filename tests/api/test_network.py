"""The `/api/network` route. tests/firewall tests its rules with packets."""

import pytest

from box.client import Client, Local, Refused
from box.linux.processes import run_program
from firewall.inbound import build_inbound_rules
from tests.api.callers import make_network_caller, wait_until_closed


@pytest.fixture
def personal(dedicated_box):
    dedicated_box.vault.with_name("firewall.d").mkdir()
    run_program("nft", "--file", "-", stdin=build_inbound_rules(["personal"]).encode())
    yield dedicated_box
    run_program("nft", "add table inet inbound; delete table inet inbound")


def make_client(box):
    return Client(Local(str(box.home)))


def is_port_open():
    return b"7700" in run_program("nft", "list set inet inbound opened")


def test_other_editions_have_no_switch(box):
    assert box.call("GET", "/api/network").expect_ok() == {"supported": False, "open": False}
    assert box.call("PUT", "/api/network", {"open": True}).json["code"] == "not_personal"
    assert b"Let phones connect" not in box.call("GET", "/settings/devices").body


def test_switch_defaults_to_closed_persists_and_logs_changes(personal):
    assert personal.call("GET", "/api/network").expect_ok() == {"supported": True, "open": False}
    for is_open in (False, True, True, False, True):
        assert make_client(personal).switch_network(is_open).open == is_port_open() == is_open
    personal.restart()
    assert make_client(personal).network().open
    events = personal.call("GET", "/api/log").expect_ok()
    assert [e["open"] for e in events if e["type"] == "network.switched"] == [True, False, True]
    page = personal.call("GET", "/settings/devices").body.decode()
    assert 'aria-checked="true" aria-label="Let phones connect"' in page
    assert """data-body='{"open": false}'""" in page


def test_switch_stays_closed_without_firewall(personal):
    run_program("nft", "delete table inet inbound")
    with pytest.raises(Refused, match="systemctl restart nftables"):
        make_client(personal).switch_network(True)
    assert not make_client(personal).network().open


def test_closed_switch_rejects_remote_connections_without_firewall(make_box, network):
    box = make_box(BOX_LISTEN="::")
    box.start()
    switch = box.vault.with_name("firewall.d")
    switch.mkdir()
    phone = make_network_caller(box, network)
    with pytest.raises(OSError, match=r"reset|EOF|Broken pipe"):
        phone.get("/api/health")

    (switch / "open.nft").touch()
    assert phone.call("GET", "/api/health").status == 200
    with phone.connect() as connected:
        assert not make_client(box).switch_network(False).open
        connected.settimeout(30)  # Shorter than IDLE_TIMEOUT_SECONDS.
        assert wait_until_closed(connected)
    with pytest.raises(OSError, match=r"reset|EOF|Broken pipe"):
        phone.get("/api/health")
