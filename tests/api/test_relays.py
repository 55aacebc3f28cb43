"""A visitor of root's or the owner's port forwarder is not the owner, but their scripts are."""

import itertools
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest

from box.linux.accounts import find_account, impersonate_account
from box.linux.processes import run_program
from tests.api.callers import (
    BOX_V4,
    Caller,
    get_status_and_code,
    make_account_caller,
    make_unix_caller,
    pair_device,
)
from tools.forwarders import wrap_command
from tools.scratch.box import wait_until
from tools.scratch.machine import chown_to_owner, isolate_process

PROGRAM = Path(__file__).with_name("relay_program.py")
TOKEN_REQUIRED = (401, "unauthenticated")
_ports = itertools.count(9001)


def run_as(user):
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]


@contextmanager
def start_process(command, port=None):
    """Run `command` until the block ends, and first wait until something listens on `port`."""
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            if port:
                wait_until(
                    lambda: (
                        process.poll() is not None or run_program("ss", "-Hltn", f"sport {port}")
                    )
                )
                assert process.poll() is None, command
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def start_program(user, *arguments, port=None):
    """The system's Python, since the owner may be unable to read the tests' own."""
    command = [*run_as(user), "/usr/bin/python3", "-uc", PROGRAM.read_text(), *map(str, arguments)]
    return start_process(command, port)


def connect_as(user, address, family=socket.AF_INET):
    with impersonate_account(find_account(user)):
        sock = socket.socket(family)
        sock.connect(address)
    return sock


def connect_from_network(network, port):
    sock = network.run_in_namespace(socket.socket)
    sock.connect((BOX_V4, port))
    return sock


def make_visitors(network, port):
    return [
        Caller(lambda: connect_as("guest", ("127.0.0.1", port)), "localhost"),
        Caller(lambda: connect_from_network(network, port), "localhost"),
    ]


def check_token_is_required(server, visitors):
    token = pair_device(server, owner=True)["token"]
    for visitor in visitors:
        for host in (f"127.0.0.1:{server.port}", "localhost", "box", BOX_V4, "other.example"):
            response = visitor.with_headers(Host=host).call(
                "POST", "/api/pair/start", {"owner": True}
            )
            assert get_status_and_code(response) == TOKEN_REQUIRED, host
        assert visitor.with_token(token).get("/api/me")["owner"]


@pytest.mark.parametrize(("user", "target"), [("root", "tcp"), ("owner", "tcp"), ("root", "unix")])
def test_socat_visitor_needs_a_token(server, network, user, target):
    port = next(_ports)
    upstream = {"tcp": f"TCP:127.0.0.1:{server.port}", "unix": f"UNIX:{server.home}/api.sock"}
    command = wrap_command(*run_as(user), "socat", f"TCP-LISTEN:{port},fork", upstream[target])
    with start_process(command, port):
        check_token_is_required(server, make_visitors(network, port))


@pytest.mark.parametrize(("user", "target"), [("root", "tcp"), ("owner", "tcp"), ("root", "unix")])
def test_nginx_visitor_needs_a_token(server, network, scratch_directory, user, target):
    port = next(_ports)
    upstream = {"tcp": f"127.0.0.1:{server.port}", "unix": f"unix:{server.home}/api.sock"}
    temporary_paths = [
        f"{kind}_temp_path {scratch_directory}/{kind};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    ]
    (scratch_directory / "nginx.conf").write_text(f"""
        daemon off; user {user}; pid {scratch_directory}/pid; events {{}}
        http {{
            access_log off; {" ".join(temporary_paths)}
            upstream api {{ server {upstream[target]}; keepalive 2; }}
            server {{
                listen {port};
                location / {{
                    proxy_pass http://api; proxy_http_version 1.1;
                    proxy_set_header Host $http_host; proxy_set_header Connection "";
                }}
            }}
        }}""")
    with start_process(
        wrap_command("nginx", "-e", "stderr", "-c", scratch_directory / "nginx.conf"), port
    ):
        check_token_is_required(server, make_visitors(network, port))


@pytest.fixture(scope="module")
def ssh_command():
    """An `ssh` command line that logs in to an sshd of the owner's."""
    directory, port = isolate_process() / "sshd", next(_ports)
    directory.mkdir()
    key = directory / "key"
    run_program("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    chown_to_owner(directory)
    options = [
        f"AuthorizedKeysFile={key}.pub",
        "StrictModes=no",
        "GatewayPorts=yes",
        "PidFile=none",
    ]
    sshd = ["/usr/sbin/sshd", "-Def", "/dev/null", "-oPidFile=none", "-h", key, "-p", str(port)]
    with start_process(wrap_command(*run_as("owner"), *sshd, *(f"-o{o}" for o in options)), port):
        options = ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "BatchMode=yes"]
        ssh = ["ssh", "-qF", "/dev/null", "-i", key, "-p", str(port), *(f"-o{o}" for o in options)]
        yield [*ssh, f"owner@{BOX_V4}"]


@pytest.mark.parametrize(
    ("user", "option", "target"),
    [("root", "-R", "tcp"), ("owner", "-R", "tcp"), ("root", "-R", "unix"), ("root", "-L", "tcp")],
)
def test_ssh_tunnel_visitor_needs_a_token(server, network, ssh_command, user, option, target):
    port = next(_ports)
    upstream = {"tcp": f"127.0.0.1:{server.port}", "unix": f"{server.home}/api.sock"}
    command = [*run_as(user), *ssh_command, "-N", option, f"0.0.0.0:{port}:{upstream[target]}"]
    with start_process(command, port):
        check_token_is_required(server, make_visitors(network, port))


def test_script_in_ssh_login_is_the_owner(server, network, ssh_command):
    command = [*ssh_command, f"curl -s 127.0.0.1:{server.port}/api/me"]
    assert json.loads(network.run_in_namespace(lambda: run_program(*command)))["owner"]


@pytest.mark.parametrize(("user", "target"), [("root", "tcp"), ("owner", "tcp"), ("root", "unix")])
def test_unknown_relay_visitor_needs_a_token(server, network, user, target):
    port = next(_ports)
    upstream = {"tcp": server.port, "unix": server.home / "api.sock"}
    with start_program(user, "relay", port, upstream[target], port=port):
        check_token_is_required(server, make_visitors(network, port))


def test_unknown_relay_behind_another_relay_needs_a_token(server, network):
    outer_port, inner_port = next(_ports), next(_ports)
    with (
        start_program("owner", "relay", inner_port, server.port, port=inner_port),
        start_program("root", "relay", outer_port, inner_port, port=outer_port),
    ):
        owner = Caller(lambda: connect_as("owner", ("127.0.0.1", outer_port)), "localhost")
        assert owner.get("/api/me")["owner"]
        check_token_is_required(server, make_visitors(network, outer_port))


def send_command(script, command):
    print(command, file=script.stdin, flush=True)
    return script.stdout.readline().strip()


@contextmanager
def start_script(server, address):
    """A script of the owner's that listens on `address` and keeps one API connection open."""
    with start_program("owner", "script", address, server.port) as script:
        assert send_command(script, "call") == "200"
        yield script


def test_script_with_a_server_socket_is_the_owner(server):
    port = next(_ports)
    with start_script(server, port) as script, ExitStack() as clients:
        for user in ("owner", "root"):
            # A process of its own: this one holds other tests' connections.
            client = clients.enter_context(start_program(user, "client", port))
            assert client.stdout.readline() == "connected\n"
            send_command(script, "accept")
            assert send_command(script, "call") == "200"


@pytest.mark.parametrize("source", ["guest", "network", "unix", "abstract", "closed listener"])
def test_script_needs_a_token_while_it_holds_a_foreign_connection(
    server, network, directory, source
):
    port = next(_ports)
    address = {"unix": f"{directory}/socket", "abstract": f"@relay-{port}"}.get(source, port)
    with start_script(server, address) as script:
        if source == "network":
            visitor = connect_from_network(network, port)
        elif address == port:
            visitor = connect_as("guest", ("127.0.0.1", port))
        else:
            visitor = connect_unix_as_guest(address)
        with visitor:
            send_command(script, "accept")
            if source == "closed listener":
                send_command(script, "close_listener")
            assert send_command(script, "call") == "401"
            send_command(script, "close_visitors")
            assert send_command(script, "call") == "401", "the same API connection"
            send_command(script, "reconnect")
            assert send_command(script, "call") == "200"


def connect_unix_as_guest(address):
    """SO_PEERCRED reports the effective uid, which `impersonate_account` leaves unchanged."""
    sock = socket.socket(socket.AF_UNIX)
    source = (
        f"import socket; socket.socket(fileno={sock.fileno()})"
        f".connect({address!r}.replace('@', chr(0)))"
    )
    subprocess.run(
        [*run_as("guest"), "/usr/bin/python3", "-c", source], pass_fds=[sock.fileno()], check=True
    )
    return sock


@pytest.mark.parametrize("is_reset", [False, True], ids=["close", "reset"])
@pytest.mark.parametrize(("is_answered", "expected_status"), [(False, "401"), (True, "200")])
def test_disconnected_visitor_counts_until_answered(server, is_reset, is_answered, expected_status):
    port = next(_ports)
    with start_script(server, port) as script:
        with closing(connect_as("guest", ("127.0.0.1", port))) as visitor:
            visitor.sendall(b"request")
            send_command(script, "accept")
            if is_answered:
                send_command(script, "respond")
                assert visitor.recv(100) == b"response"
            if is_reset:
                visitor.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        assert send_command(script, "call") == expected_status


@pytest.mark.parametrize("name", ["cloudflared", "frpc", "qemu-system-x86_64", "tailscaled"])
def test_known_tunnel_program_needs_a_token(server, scratch_directory, name):
    program = shutil.copy(shutil.which("curl"), scratch_directory / name)
    output = subprocess.check_output([program, "-s", f"127.0.0.1:{server.port}/api/me"])
    assert f"the tunnel program {name}" in json.loads(output)["error"]


@pytest.mark.parametrize(
    "header",
    [
        *("Forwarded", "Via", "X-Real-IP", "X-Forwarded-For", "x-forwarded-host"),
        *("X-Forwarded-Proto", "CF-Connecting-IP", "True-Client-IP", "Tailscale-User-Login"),
    ],
)
def test_forwarding_header_needs_a_token(server, header):
    for caller in (make_account_caller(server, "owner"), make_unix_caller(server)):
        assert (
            get_status_and_code(caller.with_headers(**{header: ""}).call("GET", "/api/me"))
            == TOKEN_REQUIRED
        )


def test_only_a_loopback_host_needs_no_token(server):
    for caller in (make_account_caller(server, "owner"), make_unix_caller(server)):
        for host in ("localhost", "LOCALHOST.:7700", "127.0.0.1:7700", "127.0.1.1", "[::1]:1"):
            assert caller.with_headers(Host=host).get("/api/me")["owner"], host
        for host in (BOX_V4, "[fd77::1]:7700", socket.gethostname() + ".local"):
            assert (
                get_status_and_code(caller.with_headers(Host=host).call("GET", "/api/me"))
                == TOKEN_REQUIRED
            )
