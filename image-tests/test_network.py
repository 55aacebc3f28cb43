"""Listening sockets and inbound rules. tests/firewall sends packets through the same rules."""

import ipaddress

from firewall.inbound import build_inbound_rules


def test_only_the_api_ssh_and_dhcp_listen_beyond_loopback(box):
    exposed = set()
    for line in box.run_shell("ss --no-header --listening --numeric --tcp --udp").splitlines():
        protocol, _, _, _, local, _ = line.split()
        address, _, port = local.rpartition(":")
        address = address.partition("%")[0].strip("[]")
        if address == "*" or not ipaddress.ip_address(address).is_loopback:
            exposed.add(f"{protocol}/{port}")
    assert exposed - {"udp/68", "udp/546"} == {"tcp/22", "tcp/7700"}


def test_the_api_listens_on_ipv4_and_ipv6(box):
    for address in ("127.0.0.1", "[::1]"):
        box.run_shell(f"curl -sS --fail {address}:7700/api/tasks")


def test_ssh_password_authentication_is_disabled(host):
    assert "authenticationmethods publickey" in host.check_output("sshd -T").splitlines()


def test_firewall_is_loaded_and_allows_dhcp(box):
    expected = build_inbound_rules(["server", "debug"])
    assert box.host.file("/etc/nftables.conf").content_string == expected
    assert "policy drop" in box.run_shell("nft list chain inet inbound input")
    assert "dynamic" in box.run_shell("ip -4 address show scope global")


def test_reloading_restarting_and_stopping_the_firewall_keep_the_task_table(box):
    tasks, inbound = "nft --stateless list table inet box", "nft list table inet inbound"
    task_rules, inbound_before = box.run_shell(tasks), box.run_shell(inbound)
    assert "skuid" in task_rules
    for command in ("systemctl reload nftables", "systemctl restart nftables"):
        box.run_shell(command)
        assert (box.run_shell(tasks), box.run_shell(inbound)) == (task_rules, inbound_before), (
            command
        )
    box.run_shell("systemctl stop nftables")
    assert box.run_shell(tasks) == task_rules
    assert box.host.service("box").is_running
