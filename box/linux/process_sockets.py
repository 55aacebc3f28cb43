"""Finds the process that holds a socket, and a process's accepted connections. All calls block."""

import errno
import os
import socket
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from box.linux.fs.tree import closing_fd
from box.linux.sockets import (
    TCP_LISTEN,
    Endpoint,
    find_tcp_socket,
    get_peer_credentials,
    parse_address,
)
from box.linux.syscalls import duplicate_remote_fd, open_pidfd

_NEW_PID_COUNT = 64
_MAX_FIRST_PASS_FD_COUNT = 256
_NO_UID = 0xFFFFFFFF
# From `struct tcp_info`: last_data_sent, last_data_recv, data_segs_in and data_segs_out.
_TCP_INFO = struct.Struct("44xI4xI96xII")
_SO_ACCEPTCON_FLAG = b"00010000"


class ProcessSockets(NamedTuple):
    pid: int
    fd_by_inode: dict[int, int]


class SocketPeer(NamedTuple):
    """The other end of an accepted connection."""

    uid: int | None = None
    """None for another host, and for a local socket that is already closed."""
    pid: int | None = None
    """Known for a Unix socket."""
    inode: int | None = None
    """Known for a TCP socket."""
    is_finished: bool = False
    """It has disconnected, and sent nothing after the last response."""


def list_sockets(pid: int) -> ProcessSockets:
    """Return the sockets of `pid`: none if it has exited or cannot be read."""
    fd_by_inode = {}
    with suppress(OSError), closing_fd(os.open(f"/proc/{pid}/fd", os.O_RDONLY)) as directory:
        for name in os.listdir(directory):
            try:
                target = os.readlink(name, dir_fd=directory)
            except OSError:
                continue  # closed since the listing, or a path that is longer than PATH_MAX
            if target.startswith("socket:["):
                fd_by_inode[int(target[8:-1])] = int(name)
    return ProcessSockets(pid, fd_by_inode)


def find_socket_holder(inode: int, uid: int, likely_pids: Iterable[int]) -> ProcessSockets | None:
    """Return a process that holds the socket `inode`, which `uid` created.

    The kernel has no such index, so this searches. A short command is among the newest
    processes and a long-running client is among `likely_pids`, so it rarely reads more than those.
    """
    for pid in _iterate_candidates(uid, likely_pids):
        if inode in (process := list_sockets(pid)).fd_by_inode:
            return process
    return None


def _iterate_candidates(uid: int, likely_pids: Iterable[int]) -> Iterator[int]:
    last_pid = int(read_proc_file("loadavg").split()[-1])
    new_pids = range(last_pid, 0, -1)[:_NEW_PID_COUNT]
    # `/proc/TID` also exists for a thread, but a pidfd needs the process.
    new_processes = (pid for pid in new_pids if _is_first_pass(pid, uid) and _is_process(pid))
    yield from islice(new_processes, 1)
    yield from likely_pids
    yield from new_processes
    pids = [int(name) for name in os.listdir("/proc") if name.isdecimal()]
    # Newest first, also after the PID counter has wrapped around.
    pids.sort(key=lambda pid: (pid <= last_pid, pid), reverse=True)
    deferred_pids = []
    for pid in pids:
        if _is_first_pass(pid, uid):
            yield pid
        else:
            deferred_pids.append(pid)
    yield from deferred_pids


def _is_first_pass(pid: int, uid: int) -> bool:
    """Whether `pid` runs as `uid` and is cheap to read. The directory's size is its fd count."""
    try:
        status = os.stat(f"/proc/{pid}/fd")
    except OSError:
        return False
    return status.st_uid == uid and status.st_size <= _MAX_FIRST_PASS_FD_COUNT


def _is_process(pid: int) -> bool:
    try:
        os.close(open_pidfd(pid))
    except OSError:
        return False
    return True


def read_proc_file(name: str) -> bytes:
    """Return the first 4 KiB of `/proc/<name>`."""
    with closing_fd(os.open(f"/proc/{name}", os.O_RDONLY)) as fd:
        return os.read(fd, 4096)


def get_program_names(pid: int) -> tuple[str, str]:
    """Return the executable's file name, and the process name, which is a script's own."""
    executable = os.path.basename(os.readlink(f"/proc/{pid}/exe")).removesuffix(" (deleted)")
    return executable, os.fsdecode(read_proc_file(f"{pid}/comm")).rstrip("\n")


def classify_sockets(pid: int, fd_by_inode: dict[int, int]) -> tuple[list[SocketPeer], set[int]]:
    """Return the peers of `pid`'s accepted sockets, and the inodes of all its other sockets."""
    peers, other_inodes = [], set()
    with closing_fd(open_pidfd(pid)) as pidfd:
        for inode, fd in fd_by_inode.items():
            if (duplicate := _duplicate_socket(pidfd, pid, fd)) is None:
                continue
            with duplicate:
                is_same_socket = os.fstat(duplicate.fileno()).st_ino == inode
                if peer := _get_peer(duplicate):
                    peers.append(peer)
                elif is_same_socket:
                    other_inodes.add(inode)
    return peers, other_inodes


def _duplicate_socket(pidfd: int, pid: int, fd: int) -> socket.socket | None:
    """Return None if `fd` has been closed or reused since it was listed."""
    try:
        duplicate = duplicate_remote_fd(pidfd, fd)
    except PermissionError:
        # Yama's ptrace_scope=3. Skipping Unix sockets leaves root a way in through api.sock.
        if os.getxattr(f"/proc/{pid}/fd/{fd}", "system.sockprotoname").startswith(b"UNIX"):
            return None
        raise
    except OSError as error:
        if error.errno == errno.EBADF:
            return None
        raise
    try:
        return socket.socket(fileno=duplicate)
    except OSError:
        os.close(duplicate)
        return None


def _get_peer(connection: socket.socket) -> SocketPeer | None:
    """Return None unless `connection` came from `accept`."""
    if connection.type not in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
        return None
    if connection.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
        return None
    if connection.family == socket.AF_UNIX:
        return _get_unix_peer(connection)
    if connection.family in (socket.AF_INET, socket.AF_INET6):
        return _get_tcp_peer(connection)
    return None


def _get_unix_peer(connection: socket.socket) -> SocketPeer | None:
    # An accepted socket has its listener's name. A client has none, or else an abstract one.
    name = connection.getsockname()
    if not name or (isinstance(name, bytes) and not _is_abstract_listener(name)):
        return None
    pid, uid = get_peer_credentials(connection)
    return None if uid == _NO_UID else SocketPeer(uid, pid=pid)


def _is_abstract_listener(name: bytes) -> bool:
    suffix = b" " + name.replace(b"\0", b"@")
    lines = Path("/proc/net/unix").read_bytes().splitlines()
    return any(line.endswith(suffix) and _SO_ACCEPTCON_FLAG in line.split() for line in lines)


def _get_tcp_peer(connection: socket.socket) -> SocketPeer | None:
    local = connection.getsockname()[:2]
    if not _is_server_endpoint(connection, local):
        return None
    remote = None
    with suppress(OSError):  # never connected, or reset
        remote = connection.getpeername()[:2]
    if remote and (peer := find_tcp_socket(remote, local)) and peer.state != TCP_LISTEN:
        return SocketPeer(peer.uid, inode=peer.inode)
    # Read after the lookup, or a response that made the peer disconnect could be missed.
    tcp_info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
    send_age_ms, receive_age_ms, received_segments, sent_segments = _TCP_INFO.unpack(tcp_info)
    has_responded = not received_segments or (sent_segments > 0 and send_age_ms <= receive_age_ms)
    if remote is None:
        # After a reset, the last request is still readable.
        return SocketPeer(is_finished=has_responded) if received_segments else None
    return SocketPeer(is_finished=has_responded and parse_address(remote[0]).is_loopback)


def _is_server_endpoint(connection: socket.socket, local: Endpoint) -> bool:
    """Linux does not record that a socket was accepted, and its listener may be closed by now."""
    if not local[1]:
        return False
    # An accepted socket inherits this option, which nearly every server sets.
    if connection.getsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR):
        return True
    first_ephemeral_port = int(read_proc_file("sys/net/ipv4/ip_local_port_range").split()[0])
    return local[1] < first_ephemeral_port or find_tcp_socket(local, (local[0], 0)) is not None
