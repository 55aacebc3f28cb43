"""Sends real packets through each edition's rules, between two private network namespaces."""

import asyncio
import os
import select
import socket
import subprocess
from contextlib import ExitStack

import pytest

from box.auth.network import NetworkSwitch
from box.linux.syscalls import CLONE_NEWNET, run_in_temporary_thread, setns, unshare
from firewall.inbound import build_inbound_rules

PRIVATE = [
    *("10.0.0.1", "10.255.255.254", "172.16.0.1", "172.31.255.254", "192.168.255.254"),
    *("100.64.0.1", "100.127.255.254", "169.254.7.7", "fc00::2", "fdff::2", "fe80::2"),
]
# Most are just past the edge of a private range.
PUBLIC = [
    *("203.0.113.2", "11.0.0.1", "172.15.255.254", "172.32.0.1", "192.169.0.1", "100.63.255.254"),
    *("100.128.0.1", "169.255.0.1", "2001:db8:2::2", "fe00::2", "fec0::2"),
]
BOX_V4, BOX_V6, BOX_LINK_LOCAL = "192.0.2.1", "2001:db8:1::1", "fe80::1"
PORTS = [22, 80, 3000, 7700, 8888]
EDITIONS = [["server"], ["personal"]]
# Seconds to wait for an expected event, and then for any unexpected one.
TIMEOUT_SECONDS, GRACE_SECONDS = 60, 0.3


class Namespace(ExitStack):
    def __init__(self):
        super().__init__()

        def create_namespace():
            unshare(CLONE_NEWNET)
            return os.open("/proc/thread-self/ns/net", os.O_RDONLY)

        self.fd = run_in_temporary_thread(create_namespace)
        self.callback(os.close, self.fd)

    def call_inside(self, function):
        def enter_and_call():
            setns(self.fd, CLONE_NEWNET)
            return function()

        return run_in_temporary_thread(enter_and_call)

    def run_command(self, *command, text=""):
        return self.call_inside(lambda: subprocess.check_output(command, input=text, text=True))

    def configure_addresses(self, addresses):
        lines = ["link set lo up", "link set wire addrgenmode none", "link set wire up"]
        lines += [f"address add {a} dev wire {'nodad' * (':' in a)}" for a in addresses]
        lines += [f"route add {to} dev wire" for to in ("0.0.0.0/0", "::/0", "fe80::/64")]
        self.run_command("ip", "-batch", "-", text="\n".join(lines))

    def resolve_address(self, host, port):
        scoped = f"{host}%wire" if host.startswith("fe80") else host
        return self.call_inside(lambda: socket.getaddrinfo(scoped, port)[0][4])

    def bind_socket(self, host, port=0, kind=socket.SOCK_STREAM):
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        endpoint = self.enter_context(self.call_inside(lambda: socket.socket(family, kind)))
        endpoint.settimeout(TIMEOUT_SECONDS)
        endpoint.bind(self.resolve_address(host, port))
        return endpoint


@pytest.fixture
def box():
    with Namespace() as box:
        yield box


@pytest.fixture
def peer(box):
    with Namespace() as peer:
        other_end = ["peer", "name", "wire", "netns", f"/proc/{os.getpid()}/fd/{peer.fd}"]
        box.run_command("ip", "link", "add", "wire", "type", "veth", *other_end)
        box.configure_addresses([BOX_V4, BOX_V6, BOX_LINK_LOCAL])
        peer.configure_addresses(PRIVATE + PUBLIC)
        yield peer


def load_rules(box, profiles):
    box.run_command("nft", "-f", "-", text=build_inbound_rules(profiles))


def get_box_address(source):
    return BOX_LINK_LOCAL if source.startswith("fe80") else BOX_V6 if ":" in source else BOX_V4


def send_ping(peer, source):
    scope = "%wire" if source.startswith("fe80") else ""
    peer.run_command(
        "ping",
        "-nc1",
        f"-w{TIMEOUT_SECONDS}",
        "-I",
        source + scope,
        get_box_address(source) + scope,
    )


def get_ready_keys(sockets, expected, event):
    """Return the keys of `sockets` on which `event` occurs, after waiting for `expected`."""

    def poll_socket(endpoint, timeout):
        poller = select.poll()
        poller.register(endpoint, event)
        return poller.poll(timeout * 1000)

    for key in expected:
        assert poll_socket(sockets[key], TIMEOUT_SECONDS), f"{key} was blocked"
    for key in list(sockets.keys() - expected)[:1]:
        poll_socket(sockets[key], GRACE_SECONDS)
    return {key for key, endpoint in sockets.items() if poll_socket(endpoint, 0)}


def combine_with_ports(sources, *ports):
    return {(source, port) for source in sources for port in ports}


@pytest.mark.parametrize(
    ("profiles", "expected"),
    [
        (None, combine_with_ports(PRIVATE + PUBLIC, *PORTS)),
        (["personal"], set()),
        (["server"], combine_with_ports(PRIVATE, 7700)),
        (["personal", "debug"], combine_with_ports(PRIVATE + PUBLIC, 22)),
        (
            ["server", "debug"],
            combine_with_ports(PRIVATE, 7700) | combine_with_ports(PRIVATE + PUBLIC, 22),
        ),
    ],
    ids=["no firewall", "personal", "server", "personal debug", "server debug"],
)
def test_only_ping_and_open_ports_are_reachable(box, peer, profiles, expected):
    if profiles:
        load_rules(box, profiles)
    assert_reachable(box, peer, expected)


def assert_reachable(box, peer, expected):
    for port in PORTS:
        box.bind_socket("::", port).listen()
    attempts = {}
    for source in PRIVATE + PUBLIC:
        for port in PORTS:
            attempt = attempts[source, port] = peer.bind_socket(source)
            attempt.setblocking(False)
            attempt.connect_ex(peer.resolve_address(get_box_address(source), port))
        send_ping(peer, source)
    assert get_ready_keys(attempts, expected, select.POLLOUT) == expected
    assert not any(a.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) for a in attempts.values())


@pytest.mark.parametrize("profiles", EDITIONS, ids=" ".join)
@pytest.mark.parametrize(
    ("source", "server_port", "client_port"), [("10.0.0.1", 67, 68), ("fe80::2", 547, 546)]
)
def test_dhcp_is_the_only_accepted_udp(box, peer, profiles, source, server_port, client_port):
    load_rules(box, profiles)
    target = get_box_address(source)
    listeners = {
        port: box.bind_socket(target, port, socket.SOCK_DGRAM) for port in (53, 5353, 7700)
    }
    listeners[client_port] = box.bind_socket(target, client_port, socket.SOCK_DGRAM)
    stranger, server = (
        peer.bind_socket(source, port, socket.SOCK_DGRAM) for port in (4000, server_port)
    )
    for sender, message in ((stranger, b"stranger"), (server, b"offer")):
        for port in listeners:
            sender.sendto(message, peer.resolve_address(target, port))
    assert get_ready_keys(listeners, {client_port}, select.POLLIN) == {client_port}
    assert listeners[client_port].recv(100) == b"offer"


@pytest.mark.parametrize("profiles", EDITIONS, ids=" ".join)
@pytest.mark.parametrize("host", ["203.0.113.2", "2001:db8:2::2", "127.0.0.1", "::1"])
def test_responses_and_loopback_are_accepted(box, peer, profiles, host):
    load_rules(box, profiles)
    server = (peer if host in PUBLIC else box).bind_socket(host, 3000)
    server.listen()
    client = box.bind_socket(get_box_address(host) if host in PUBLIC else host)
    client.connect((host, 3000))
    with server.accept()[0] as connection:
        connection.sendall(b"reply")
        assert client.recv(100) == b"reply"


@pytest.mark.parametrize("profiles", EDITIONS, ids=" ".join)
def test_loading_replaces_rules_and_preserves_other_tables(box, profiles):
    box.run_command("nft", "add table inet box; add chain inet box tasks")
    load_rules(box, profiles)
    initial_ruleset = box.run_command("nft", "list", "ruleset")
    assert "chain tasks" in initial_ruleset
    load_rules(box, ["server", "debug"])
    load_rules(box, profiles)
    assert box.run_command("nft", "list", "ruleset") == initial_ruleset


class SwitchFixture:
    """Personal's rules and network switch, with the switch's file in `directory`."""

    def __init__(self, box, directory):
        self.box, self.directory = box, directory
        self.reload_rules()

    def reload_rules(self):
        rules = build_inbound_rules(["personal"]).replace(
            "/etc/box/firewall.d", str(self.directory)
        )
        self.box.run_command("nft", "-f", "-", text=rules)

    def set_open(self, is_open):
        self.box.call_inside(lambda: asyncio.run(NetworkSwitch(self.directory).set_open(is_open)))


@pytest.mark.parametrize("is_reloaded", [False, True], ids=["at once", "after a reload"])
@pytest.mark.parametrize("is_open", [True, False], ids=["on", "off again"])
def test_switch_accepts_only_private_networks(box, peer, scratch_directory, is_open, is_reloaded):
    switch = SwitchFixture(box, scratch_directory)
    switch.set_open(True)
    switch.set_open(is_open)
    if is_reloaded:
        switch.reload_rules()
    assert_reachable(box, peer, combine_with_ports(PRIVATE, 7700) if is_open else set())


@pytest.mark.parametrize("source", ["10.0.0.1", "fc00::2"])
@pytest.mark.parametrize("sending_side", ["phone", "box"])
def test_closing_switch_resets_open_connections(box, peer, scratch_directory, source, sending_side):
    switch = SwitchFixture(box, scratch_directory)
    switch.set_open(True)
    server, phone = box.bind_socket("::", 7700), peer.bind_socket(source)
    server.listen()
    phone.connect((get_box_address(source), 7700))
    with server.accept()[0] as served:
        served.settimeout(TIMEOUT_SECONDS)
        sender, receiver = (phone, served) if sending_side == "phone" else (served, phone)
        switch.reload_rules()
        sender.sendall(b"before")
        assert receiver.recv(100) == b"before"
        switch.set_open(False)
        sender.sendall(b"after")
        with pytest.raises(ConnectionResetError):
            sender.recv(100)
        assert not get_ready_keys({"receiver": receiver}, set(), select.POLLIN)


def test_loopback_is_accepted_while_switch_is_off(box, peer, scratch_directory):
    SwitchFixture(box, scratch_directory)
    box.bind_socket("::", 7700).listen()
    for resolve_address in ("127.0.0.1", "::1", BOX_V4):
        box.bind_socket(resolve_address).connect((resolve_address, 7700))
