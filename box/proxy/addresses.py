"""Distinguishing the internet from this machine and its local networks."""

import fcntl
import ipaddress
import os
import socket
import struct
from pathlib import Path
from typing import NamedTuple

from box.linux.sockets import Address, send_netlink_request

_RTM_NEWROUTE = 24
_RTM_GETROUTE = 26
_RTM_F_FIB_MATCH = 0x2000
_RTA_DST = 1
_RTA_OIF = 4
_RTA_GATEWAY = 5
_RTA_VIA = 18
_RTN_LOCAL = 2
_RTPROT_KERNEL = 2
_ROUTE_HEADER = struct.Struct("4xH10xxB3xBxB4x")
_SIOCGIFFLAGS = 0x8913
_IFF_POINTOPOINT = 0x10
_IPV6_LINK_PREFIX_LENGTH = 64
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")


class _Route(NamedTuple):
    prefix_length: int
    protocol: int
    type: int
    attributes: dict[int, bytes]


def is_public(address: Address) -> bool:
    """Whether `address` is in a globally routed range, whatever this machine's networks are."""
    address = _unwrap_ipv4(address)
    if isinstance(address, ipaddress.IPv4Address):
        return address.is_global and not address.is_multicast
    return address.is_global and address in _GLOBAL_UNICAST


def is_internet_address(address: Address) -> bool:
    """Whether `address` is public, and is neither this machine's nor on one of its links."""
    forms = {address, _unwrap_ipv4(address)}
    return is_public(address) and not any(is_own(form) or _is_on_link(form) for form in forms)


def is_own(address: Address) -> bool:
    """Whether the kernel would deliver `address` to this machine."""
    if address.is_loopback or address.is_unspecified:
        return True
    route = _find_route(address)
    return route is not None and route.type == _RTN_LOCAL


def _unwrap_ipv4(address: Address) -> Address:
    """Return the IPv4 address inside a NAT64 or 6to4 `address`, or else `address`."""
    if isinstance(address, ipaddress.IPv4Address):
        return address
    if address in _NAT64:
        return ipaddress.IPv4Address(address.packed[-4:])
    return address.sixtofour or address


def _is_on_link(address: Address) -> bool:
    if address.version == 6 and any(address in network for network in _list_ipv6_networks()):
        return True
    route = _find_route(address, _RTM_F_FIB_MATCH)
    if not route or _RTA_OIF not in route.attributes:
        return False
    if route.attributes.keys() & {_RTA_GATEWAY, _RTA_VIA}:
        return False
    if route.protocol == _RTPROT_KERNEL:
        return True  # the subnet of an interface's address
    # A default route, or a route into a VPN or PPP link, reaches the internet with no gateway.
    [interface_index] = struct.unpack("I", route.attributes[_RTA_OIF])
    is_default = route.prefix_length <= _GLOBAL_UNICAST.prefixlen
    return not is_default and not _is_point_to_point(interface_index)


def _list_ipv6_networks() -> list[ipaddress.IPv6Network]:
    """DHCPv6 assigns a /128, and a router may announce no on-link route for the /64 around it."""
    try:
        rows = map(str.split, Path("/proc/net/if_inet6").read_text("latin-1").splitlines())
    except FileNotFoundError:
        return []
    return [
        ipaddress.IPv6Network(
            (int(address, 16), min(int(length, 16), _IPV6_LINK_PREFIX_LENGTH)), strict=False
        )
        for address, _, length, *_ in rows
    ]


def _is_point_to_point(interface_index: int) -> bool:
    with socket.socket(type=socket.SOCK_DGRAM) as control:
        try:
            request = struct.pack("40s", os.fsencode(socket.if_indextoname(interface_index)))
            [flags] = struct.unpack_from("16xH", fcntl.ioctl(control, _SIOCGIFFLAGS, request))
        except OSError:
            return False  # the interface was removed after the route lookup
    return bool(flags & _IFF_POINTOPOINT)


def _find_route(address: Address, flags: int = 0) -> _Route | None:
    """Look `address` up in the routing tables, which sends no packet."""
    family, packed = socket.AF_INET if address.version == 4 else socket.AF_INET6, address.packed
    request = struct.pack("BB6xIHH", family, len(packed) * 8, flags, 4 + len(packed), _RTA_DST)
    response = send_netlink_request(socket.NETLINK_ROUTE, _RTM_GETROUTE, request + packed)
    message_type, prefix_length, protocol, route_type = _ROUTE_HEADER.unpack_from(response)
    if message_type != _RTM_NEWROUTE:
        return None
    attributes, offset = {}, _ROUTE_HEADER.size
    while offset < len(response):
        length, attribute_type = struct.unpack_from("HH", response, offset)
        attributes[attribute_type] = response[offset + 4 : offset + length]
        offset += (length + 3) & ~3
    return _Route(prefix_length, protocol, route_type, attributes)
