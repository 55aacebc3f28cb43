"""The address rules alone. Names resolve from a table, and nothing is connected to."""

import socket

import pytest

from box.errors import Forbidden
from box.linux.processes import run_program
from box.proxy.egress_policy import EgressPolicy
from box.tasks.submission import get_trusted_hosts

PUBLIC = "93.184.215.14"
CLOSED = (3000, 7700, 8888)


class RecordingObserver(list):
    async def record_allowed(self, endpoint):
        self.append(("allowed", endpoint))

    async def record_blocked(self, endpoint, reason):
        self.append(("blocked", endpoint))


@pytest.fixture
def names(monkeypatch):
    """Looking up any other name fails the test."""
    table = {}

    def get_address_info(host, port, *arguments):
        return [(0, 0, 0, "", (address, port)) for address in table[host]]

    monkeypatch.setattr(socket, "getaddrinfo", get_address_info)
    return table


async def resolve_host(hosts, host, port=443, trusted=None):
    observer = RecordingObserver()
    policy = EgressPolicy(hosts, hosts if trusted is None else trusted, CLOSED, observer)
    try:
        addresses = [str(address) for address in await policy.resolve_host(host, port)]
    except Forbidden:
        addresses = []
    assert observer == [("allowed" if addresses else "blocked", observer[0][1])]
    return addresses


async def test_an_unlisted_name_is_never_resolved(names):
    assert await resolve_host(["example.com"], "example.org") == []


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1"),
        *("169.254.1.1", "224.0.0.1", "::1", "::", "fd00::1", "fe80::1", "::ffff:10.0.0.1"),
        *("64:ff9b::a00:1", "2002:a00:1::", "::a00:1"),
    ],
)
async def test_a_public_name_does_not_lead_to_a_private_address(names, address):
    names["a.example.com"] = [address, PUBLIC]
    for entry in ("a.example.com", "*.example.com", "*.example.com:443", "*"):
        assert await resolve_host([entry], "a.example.com") == [PUBLIC]


@pytest.mark.parametrize(
    ("hosts", "host"),
    [
        (["192.168.1.5"], "192.168.1.5"),
        (["nas.local"], "nas.local"),
        (["nas"], "nas"),
        (["nas.example.com:443"], "nas.example.com"),
        (["*.example.com", "192.168.1.5"], "nas.example.com"),
    ],
)
async def test_an_exact_entry_of_the_owners_opens_a_private_address(names, hosts, host):
    names[host] = ["192.168.1.5"]
    assert await resolve_host(hosts, host) == ["192.168.1.5"]
    assert await resolve_host(hosts, host, trusted=[]) == []


@pytest.fixture
def own_public_address():
    run_program("ip", "address", "add", f"{PUBLIC}/32", "dev", "lo")
    yield PUBLIC
    run_program("ip", "address", "del", f"{PUBLIC}/32", "dev", "lo")


async def test_the_boxs_own_public_address_counts_as_private(names, own_public_address):
    names["box.example.com"] = [own_public_address]
    assert await resolve_host(["box.example.com"], "box.example.com") == []
    assert await resolve_host([own_public_address], own_public_address) == [own_public_address]


@pytest.mark.parametrize("port", CLOSED)
async def test_closed_ports_are_closed_on_the_box_alone(names, own_public_address, port):
    for address in (own_public_address, "127.0.0.1", "127.9.9.9", "0.0.0.0", "::ffff:127.0.0.1"):
        names["name"] = [address]
        assert await resolve_host([f"name:{port}"], "name", port) == []
    assert await resolve_host(["192.168.1.5"], "192.168.1.5", port) == ["192.168.1.5"]


def test_a_device_adds_only_public_hosts():
    defaults = ["nas.local"]
    assert get_trusted_hosts(["nas.local", "a.example.com:80", "*"], defaults, False) == defaults
    for entry in ("192.168.1.5", "localhost:80", "nas.local:22", "[::1]"):
        with pytest.raises(Forbidden, match="defaultHosts"):
            get_trusted_hosts([entry], defaults, False)
        assert get_trusted_hosts([entry], defaults, True) == [entry]


@pytest.fixture
def links():
    """An Ethernet link and a VPN that have global addresses. No packet is sent on either."""
    commands = """
        link add wan type veth peer name wan-peer
        link set wan up
        link set wan-peer up
        address add 2a01:1:1:1::5/64 dev wan nodad
        address add 2a01:1:1:2::5/128 dev wan nodad
        address add 93.184.1.5/24 dev wan
        route add 2a01:1:1:3::/64 dev wan
        route add 93.184.2.0/24 dev wan
        route add 2a02::/16 via 2a01:1:1:1::1
        route add 94.0.0.0/8 via 93.184.1.1
        route add ::/0 dev wan
        route add 0.0.0.0/0 dev wan
        tuntap add vpn mode tun
        link set vpn up
        address add 95.1.1.5/24 dev vpn
        route add 95.0.0.0/8 dev vpn
        route add 2a03::/16 dev vpn
    """
    try:
        for command in commands.strip().splitlines():
            run_program("ip", *command.split())
        yield
    finally:
        for name in ("wan", "vpn"):
            run_program("ip", "link", "delete", name, ok_statuses=(0, 1))


async def test_an_on_link_address_is_private(names, links):
    on_link = ["2a01:1:1:1::9", "2a01:1:1:2::9", "2a01:1:1:3::9", "93.184.1.9", "93.184.2.9"]
    on_link += ["95.1.1.9", "64:ff9b::5db8:109"]
    routed = ["2a02::9", "2a03::9", "2a04::9", "94.0.0.9", "95.2.0.9", PUBLIC]
    names["a.example.com"] = on_link + routed
    assert await resolve_host(["*.example.com"], "a.example.com") == routed
    for address in on_link:
        entry = f"[{address}]" if ":" in address else address
        assert await resolve_host([entry], address) == [address]
        assert await resolve_host([entry], address, trusted=[]) == []
