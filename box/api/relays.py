"""Detects requests that a process of root or the owner forwards for another client."""

import asyncio
import os
import pwd
import re
import socket
import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from aiohttp import web

from box.api.connections import Peer
from box.linux.process_sockets import (
    ProcessSockets,
    SocketPeer,
    classify_sockets,
    find_socket_holder,
    get_program_names,
    list_sockets,
)
from box.linux.sockets import Endpoint, find_client_socket, get_peer_credentials

_FORWARDING_HEADER = re.compile(
    r"(.*[-_])?(forwarded([-_].*)?|(real|client|connecting)[-_]ip(v6)?)|via|cdn-loop"
    r"|x-original-(host|ur[il])|(tailscale|x-envoy)-.*",
    re.IGNORECASE,
)
# Tunnels, proxies, and the user-mode networks of virtual machines and containers. Many of them
# receive their visitors over a connection that they opened, so they hold no accepted one.
_TUNNEL_PROGRAM = re.compile(
    r"ssh|sshd(-session)?|dbclient|dropbear(multi)?|plink|socat1?|n(c|cat|etcat)(\.\w+)?"
    r"|rinetd|redir|xinetd|simpleproxy|stunnel\d?|systemd-socket-proxyd|websocat|wstunnel"
    r"|nginx|openresty|haproxy|caddy|traefik|envoy|apache2|httpd|lighttpd|squid|tinyproxy"
    r"|mitm(proxy|dump|web)|microsocks|danted|tor|i2pd"
    r"|(cloudflared|ngrok|frp[cs]|chisel|bore|rathole|zrok\d?|gost|inlets|devtunnel)([-_].*)?"
    r"|tailscaled|code-tunnel|pagekite(\.py)?|newt|playit|tunnelto|dumbpipe"
    r"|docker-proxy|rootlesskit|rootlessport|slirp4netns|pas(ta|st)(\.avx2)?|gvproxy"
    r"|qemu-(system-.*|kvm)|VBox(Headless|NetNAT)|VirtualBoxVM"
)
_MAX_RECENT_PROCESSES = 32
# These threads never exit, so each one adds to the idle service.
_MAX_WORKERS = 2
_UNKNOWN_PROCESS = "the service cannot find the process that sent it"


@dataclass(frozen=True)
class InspectionResult:
    is_trusted_account: bool
    relay_reason: str | None = None


@dataclass
class _Connection:
    pid: int | None = None
    relay_reason: str | None = None
    """Never cleared, because a relay may forward more data after its client disconnects."""


def _find_uid(account_name: str | None) -> int | None:
    """Not cached, since a deleted account's uid may be reused."""
    try:
        return pwd.getpwnam(account_name).pw_uid if account_name else None
    except KeyError, ValueError:
        return None


class RelayDetector:
    """Inspects the calling process on every request, since a relay can reuse its connection."""

    def __init__(self) -> None:
        # Not the default executor, where a request would queue behind long file operations.
        self._executor = ThreadPoolExecutor(_MAX_WORKERS, "relay-detector")
        self._connections: WeakKeyDictionary[asyncio.Transport, _Connection] = WeakKeyDictionary()
        self._lock = threading.Lock()
        # For each recent caller's pid, the inodes of its sockets that are not accepted ones.
        self._recent_processes: OrderedDict[int, set[int]] = OrderedDict()

    async def inspect_request(
        self, request: web.Request, peer: Peer, owner_name: str | None
    ) -> InspectionResult:
        """Inspect a tokenless request from the local `peer`."""
        if (transport := request.transport) is None:
            raise ConnectionResetError
        connection = self._connections.setdefault(transport, _Connection())
        sock, endpoints = transport.get_extra_info("socket"), None
        if sock.family == socket.AF_UNIX:
            connection.pid, _ = get_peer_credentials(sock)
        else:
            endpoints = transport.get_extra_info("peername"), transport.get_extra_info("sockname")
        header = next(filter(_FORWARDING_HEADER.fullmatch, request.headers), None)

        def is_trusted_uid(uid: int) -> bool:
            return uid == 0 or uid == _find_uid(owner_name)

        def inspect_caller() -> InspectionResult:
            if peer.uid is None or not is_trusted_uid(peer.uid):
                return InspectionResult(False)
            if header:
                return InspectionResult(True, f"it has the forwarding header {header}")
            if not connection.relay_reason:
                reason = self._inspect_connection(connection, peer, endpoints, is_trusted_uid)
                connection.relay_reason = reason
            return InspectionResult(True, connection.relay_reason)

        return await asyncio.get_running_loop().run_in_executor(self._executor, inspect_caller)

    def _inspect_connection(
        self,
        connection: _Connection,
        peer: Peer,
        endpoints: tuple[Endpoint, Endpoint] | None,
        is_trusted_uid: Callable[[int], bool],
    ) -> str | None:
        """Return why the caller needs a token, or None. `endpoints` is None on `api.sock`."""
        process = list_sockets(connection.pid) if connection.pid else None
        if peer.inode and not (process and peer.inode in process.fd_by_inode):
            process = self._find_socket_process(peer.inode, peer.uid or 0)
        if not (process and process.fd_by_inode):
            return _UNKNOWN_PROCESS
        connection.pid = process.pid
        if peer.inode:
            del process.fd_by_inode[peer.inode]
        try:
            reason = self._inspect_process(process, is_trusted_uid, {os.getpid()})
        except OSError as error:
            return f"the service cannot inspect process {process.pid} ({error.strerror})"
        # A relay that lost its visitor during the inspection closes this connection too.
        if endpoints and not find_client_socket(*endpoints):
            return _UNKNOWN_PROCESS
        return reason

    def _inspect_process(
        self, process: ProcessSockets, is_trusted_uid: Callable[[int], bool], seen_pids: set[int]
    ) -> str | None:
        """Follows accepted connections of root and the owner, so a chain of relays is found."""
        seen_pids.add(process.pid)
        if name := next(filter(_TUNNEL_PROGRAM.fullmatch, get_program_names(process.pid)), None):
            return f"process {process.pid} is the tunnel program {name}"
        for visitor in self._list_visitors(process):
            if visitor.is_finished:
                continue
            if visitor.uid is None or not is_trusted_uid(visitor.uid):
                return f"process {process.pid} holds a connection from another account or host"
            source = self._find_visitor_process(visitor, visitor.uid, process)
            if source and source.fd_by_inode and source.pid not in seen_pids:
                # A visitor that exits during its inspection relays nothing.
                with suppress(FileNotFoundError, ProcessLookupError):
                    if reason := self._inspect_process(source, is_trusted_uid, seen_pids):
                        return reason
        return None

    def _find_visitor_process(
        self, visitor: SocketPeer, uid: int, server: ProcessSockets
    ) -> ProcessSockets | None:
        if visitor.inode is None:
            return list_sockets(visitor.pid) if visitor.pid else None
        if visitor.inode in server.fd_by_inode:
            return server
        return self._find_socket_process(visitor.inode, uid)

    def _list_visitors(self, process: ProcessSockets) -> list[SocketPeer]:
        with self._lock:
            known_inodes = self._recent_processes.get(process.pid, set())
        unknown = {i: fd for i, fd in process.fd_by_inode.items() if i not in known_inodes}
        visitors, other_inodes = classify_sockets(process.pid, unknown)
        with self._lock:
            other_inodes |= known_inodes & process.fd_by_inode.keys()
            self._recent_processes[process.pid] = other_inodes
            self._recent_processes.move_to_end(process.pid, last=False)
            is_full = len(self._recent_processes) > _MAX_RECENT_PROCESSES
        if is_full:
            self._evict_processes()
        return visitors

    def _evict_processes(self) -> None:
        """Exited processes go first, so that a loop of `curl` calls does not evict a browser."""
        with self._lock:
            for pid in list(self._recent_processes):
                if not os.path.exists(f"/proc/{pid}"):
                    del self._recent_processes[pid]
            while len(self._recent_processes) > _MAX_RECENT_PROCESSES:
                self._recent_processes.popitem()

    def _find_socket_process(self, inode: int, uid: int) -> ProcessSockets | None:
        with self._lock:
            likely_pids = [*self._recent_processes, os.getpid()]
        return find_socket_holder(inode, uid, likely_pids)
