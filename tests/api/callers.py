"""HTTP clients for the Unix socket, for loopback as any account, and for another network."""

import http.client
import json
import os
import socket
import ssl
import subprocess
from contextlib import closing, contextmanager

from box.linux.accounts import find_account, impersonate_account
from box.linux.processes import run_program
from box.linux.sockets import enter_network_namespace
from box.linux.syscalls import CLONE_NEWNET, run_in_temporary_thread, setns
from tools.scratch.box import Response, wait_until

BOX_V4, BOX_V6 = "10.77.0.1", "fd77::1"
PHONE_V4, STRANGER_V4, PHONE_V6 = "10.77.0.2", "10.77.0.3", "fd77::2"
TIMEOUT_SECONDS = 120


class Network:
    """A second network namespace, connected to the tests' namespace by a veth pair."""

    def __enter__(self):
        with enter_network_namespace():
            self._fd = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        peer_options = ["peer", "name", "lan", "netns", f"/proc/{os.getpid()}/fd/{self._fd}"]
        run_program("ip", "link", "add", "lan", "type", "veth", *peer_options)
        _configure_interface(BOX_V4, BOX_V6)
        self.run_in_namespace(lambda: _configure_interface(PHONE_V4, STRANGER_V4, PHONE_V6))
        wait_until(_is_interface_ready)
        return self

    def __exit__(self, *exception):
        run_program("ip", "link", "delete", "lan")
        os.close(self._fd)

    def run_in_namespace(self, function):
        def enter_and_call():
            setns(self._fd, CLONE_NEWNET)
            return function()

        return run_in_temporary_thread(enter_and_call)

    def run_shell(self, command, stdin="", **variables):
        environment = {"PATH": os.environ["PATH"], **variables}
        return self.run_in_namespace(
            lambda: subprocess.run(
                command, shell=True, input=stdin, env=environment, capture_output=True, text=True
            )
        )


def _configure_interface(*addresses):
    for address in addresses:
        subnet = [f"{address}/64", "nodad"] if ":" in address else [f"{address}/24"]
        run_program("ip", "address", "add", *subnet, "dev", "lan")
    # Disable the link-local address, which would appear a second or two later.
    run_program("ip", "link", "set", "lan", "addrgenmode", "none")
    run_program("ip", "link", "set", "lan", "up")


def _is_interface_ready():
    """Chromium drops its requests whenever an interface or an address changes."""
    (interface,) = json.loads(run_program("ip", "-json", "address", "show", "lan"))
    return interface["operstate"] == "UP" and not any(
        "tentative" in info for info in interface["addr_info"]
    )


class Caller:
    def __init__(self, connect, host, headers=None):
        self.connect, self.host, self.headers = connect, host, headers or {}

    def with_headers(self, **headers):
        http_headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return Caller(self.connect, self.host, self.headers | http_headers)

    def with_token(self, token):
        return self.with_headers(Authorization=f"Bearer {token}")

    @contextmanager
    def open(self, method, url, body=None):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with closing(http.client.HTTPConnection(self.host)) as connection:
            connection.sock = self.connect()
            connection.request(method, url, data, {"Host": self.host} | self.headers)
            with connection.getresponse() as response:
                yield response

    def call(self, method, url, body=None):
        with self.open(method, url, body) as response:
            return Response(response.status, response.headers, response.read())

    def get(self, url):
        return self.call("GET", url).expect_ok()


def make_unix_caller(box):
    return Caller(
        lambda: _connect_socket(socket.socket(socket.AF_UNIX), str(box.home / "api.sock")), "box"
    )


def make_account_caller(box, user, address="127.0.0.1"):
    def connect():
        with impersonate_account(find_account(user)):
            sock = socket.socket(_get_family(address))
        return _connect_socket(sock, (address, box.port))

    return Caller(connect, _format_host(address, box.port))


def make_network_caller(box, network, source=PHONE_V4, *, tls=True):
    address = BOX_V6 if ":" in source else BOX_V4

    def connect():
        sock = network.run_in_namespace(lambda: socket.socket(_get_family(source)))
        sock.bind((source, 0))
        _connect_socket(sock, (address, box.port))
        return _UNVERIFIED_CONTEXT.wrap_socket(sock) if tls else sock

    return Caller(connect, _format_host(address, box.port))


def pair_device(box, *, owner=False, name="Phone"):
    code = box.post("/api/pair/start", {"owner": owner})["code"]
    return box.post("/api/pair", {"code": code, "name": name})


def wait_until_closed(sock):
    """Block until the box closes the connection, and return True."""
    try:
        while sock.recv(1 << 16):
            pass
    except ConnectionError, ssl.SSLError:
        pass
    return True


def get_status_and_code(response):
    return response.status, response.json["code"]


def _connect_socket(sock, address):
    sock.settimeout(TIMEOUT_SECONDS)
    sock.connect(address)
    return sock


def _get_family(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def _format_host(address, port):
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


_UNVERIFIED_CONTEXT = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_UNVERIFIED_CONTEXT.check_hostname = False
_UNVERIFIED_CONTEXT.verify_mode = ssl.CERT_NONE
