"""Unix listeners, network namespaces, and lookups of a local connection's peer."""

import fcntl
import ipaddress
import os
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from box.linux.fs.tree import closing_fd
from box.linux.syscalls import CLONE_NEWNET, setns, unshare

TCP_ESTABLISHED = 1
TCP_LISTEN = 10

_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_NO_COOKIE = 0xFFFFFFFF
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 1

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Endpoint = tuple[str, int]


class TcpSocket(NamedTuple):
    state: int
    uid: int
    inode: int


def parse_address(text: str) -> Address:
    """Parse an IP address, converting an IPv4-mapped IPv6 address to IPv4."""
    address = ipaddress.ip_address(text)
    return getattr(address, "ipv4_mapped", None) or address


def listen_unix(path: Path, uid: int = 0) -> socket.socket:
    """Listen at `path`, owned by `uid` with mode 0600. `path` may be longer than sun_path."""
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    try:
        os.fchmod(listener.fileno(), 0o600)
        with closing_fd(os.open(path.parent, os.O_PATH)) as dir_fd:
            listener.bind(f"/proc/self/fd/{dir_fd}/{path.name}")
        os.chown(path, uid, uid)
        listener.listen(socket.SOMAXCONN)
    except OSError:
        listener.close()
        raise
    return listener


@contextmanager
def enter_network_namespace() -> Iterator[None]:
    """Move the calling thread into a new network namespace that has only loopback.

    Sockets and processes created in the block stay in that namespace.
    """
    with closing_fd(os.open("/proc/thread-self/ns/net", os.O_RDONLY)) as original_fd:
        unshare(CLONE_NEWNET)
        try:
            bring_up_loopback()
            yield
        finally:
            setns(original_fd, CLONE_NEWNET)


def bring_up_loopback() -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as control_socket:
        fcntl.ioctl(control_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def send_netlink_request(protocol: int, message_type: int, request: bytes) -> bytes:
    """Send one netlink request, and return the response including its header."""
    header = struct.pack("IHHII", 16 + len(request), message_type, _NLM_F_REQUEST, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol) as netlink_socket:
        netlink_socket.send(header + request)
        return netlink_socket.recv(4096)


def find_tcp_socket(local: Endpoint, remote: Endpoint) -> TcpSocket | None:
    """Return the socket connected from `local` to `remote`, else the listener on `local`."""
    source, destination = parse_address(local[0]), parse_address(remote[0])
    family = socket.AF_INET if source.version == 4 else socket.AF_INET6
    request = (
        struct.pack("BBxxI", family, socket.IPPROTO_TCP, 1 << TCP_ESTABLISHED)
        + struct.pack("!HH16s16s", local[1], remote[1], source.packed, destination.packed)
        + struct.pack("3I", 0, _NO_COOKIE, _NO_COOKIE)
    )
    response = send_netlink_request(_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, request)
    if struct.unpack_from("H", response, 4)[0] != _SOCK_DIAG_BY_FAMILY:
        return None
    tcp_socket = TcpSocket(*struct.unpack_from("xB62xII", response, 16))
    # A socket that its process has closed reports uid 0 and no inode.
    return tcp_socket if tcp_socket.inode else None


def find_client_socket(remote: Endpoint, local: Endpoint) -> TcpSocket | None:
    """Return the other end of an accepted TCP connection, if it is local and still established."""
    client = find_tcp_socket(remote, local)
    return client if client and client.state == TCP_ESTABLISHED else None


def get_peer_credentials(connection: socket.socket) -> tuple[int, int]:
    """Return (pid, uid) of a Unix socket's peer. `pid` is 0 outside this PID namespace."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    pid, uid = struct.unpack_from("iI", credentials)
    return pid, uid
