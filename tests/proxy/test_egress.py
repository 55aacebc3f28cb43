import hashlib
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler

import pytest
from yarl import URL

from box.linux.sockets import parse_address
from box.proxy.client import UpstreamClient
from box.proxy.server import MAX_CONNECTIONS
from box.tasks.execution.network_log import MAX_BLOCKED_HOSTS
from tests.api.callers import make_unix_caller, pair_device
from tests.support.agents import (
    KEY,
    list_events,
    read_output,
    serve_http,
    use_anthropic_mock,
    wait_for_end,
)
from tests.support.certificates import create_self_signed_context


class Site(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if self.path == "/away":
            self.send_body(b"", 302, Location="http://elsewhere.example/")
        elif self.path == "/cut":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n")
            self.close_connection = True
        else:
            self.send_body(f"{self.path}\n{self.headers}".encode())

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_body(hashlib.sha256(body).hexdigest().encode() + b"\n")

    def send_body(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site():
    with serve_http(Site) as port:
        yield f"localhost:{port}"


@pytest.fixture
def run(box, workspace):
    def run(script, *hosts):
        task = box.run_task(f"set -e\n{script}", workspace=workspace, hosts=list(hosts))
        assert task["state"] == "done", read_output(box, task)
        return task, read_output(box, task)

    return run


def test_a_listed_host_is_reached_and_gets_no_key(box, run, site):
    with use_anthropic_mock(box):
        task, task_output = run(
            f'curl -sS -H "x-api-key: $ANTHROPIC_API_KEY" "http://{site}/v1/messages?a=%2F"', site
        )
    assert task_output.startswith("/v1/messages?a=%2F\n")
    assert f"Host: {site}" in task_output
    assert "placeholder" in task_output
    assert KEY not in task_output
    assert "Proxy-Connection" not in task_output
    assert (task["reached"], task["blocked"]) == ([site], [])
    assert task["cannotRecall"] == [f"Whatever the task sent to {site}."]


@pytest.mark.parametrize("how", ["", "--proxytunnel"])
def test_a_large_upload_arrives_intact(run, site, how):
    script = "head -c 20000000 /dev/urandom >/tmp/f; sha256sum </tmp/f | cut -c-64\n"
    _, task_output = run(f"{script} curl -sS {how} --data-binary @/tmp/f http://{site}/", site)
    sent, arrived = task_output.split()
    assert sent == arrived


def test_tls_is_tunnelled_untouched(run, scratch_directory):
    tls, certificate = create_self_signed_context(scratch_directory)
    with serve_http(Site, tls) as port:
        trust = f"echo '{certificate.read_text()}' >/tmp/ca\n"
        _, task_output = run(
            f"{trust}curl -sS --cacert /tmp/ca https://127.0.0.1:{port}/x", "127.0.0.1"
        )
    assert task_output.startswith("/x\n")


def test_other_hosts_are_refused_and_listed_once(run, site):
    task, task_output = run(
        f"""
        curl -s http://other.example/; curl -s http://OTHER.example./
        curl -s -w '%{{http_connect}}' https://other.example/ || :
        curl -sL http://{site}/away
        curl -s http://localhost:1/
        """,
        site,
    )
    assert task_output.count("not on the task's list") == 4
    assert "403" in task_output
    hosts = ["other.example:80", "other.example:443", "elsewhere.example:80", "localhost:1"]
    assert [blocked["host"] for blocked in task["blocked"]] == hosts


@pytest.mark.parametrize("how", ["", "--proxytunnel"])
def test_the_api_and_the_proxy_are_closed_even_if_listed(box, run, how):
    ports = f"{box.port} 3000 ${{http_proxy##*:}}"
    script = f"for p in {ports}; do curl -s {how} http://$h:$p/api/settings || :; done"
    task, task_output = run(
        f"for h in localhost 127.0.0.1; do {script}; done", "localhost", "127.0.0.1"
    )
    assert "agentFolders" not in task_output
    assert task["reached"] == []
    assert ["closed" in blocked["reason"] for blocked in task["blocked"]] == [True] * 6


def test_a_wildcard_does_not_open_the_box(run, site):
    task, _ = run(f"curl -s --noproxy '' http://{site}/", "*")
    assert "private address" in task["blocked"][0]["reason"]


def test_a_device_reaches_a_private_host_only_through_the_owners_defaults(dedicated_box, site):
    device = make_unix_caller(dedicated_box).with_token(pair_device(dedicated_box)["token"])
    request = {"worker": "script", "prompt": f"curl -sf http://{site}/", "hosts": [site]}
    assert device.call("POST", "/api/tasks", request).status == 403
    dedicated_box.update_settings(defaultHosts=[f"HTTP://{site}/"])
    assert wait_for_end(
        dedicated_box, device.call("POST", "/api/tasks", request).expect_ok()["id"]
    )["reached"] == [site]


def test_an_unreachable_host_and_a_truncated_response_are_errors(run, site):
    script = f'curl -s http://localhost:1/; curl -s http://{site}/cut || echo " status $?"'
    _, task_output = run(script, "localhost")
    assert "could not reach localhost:1: Connection refused" in task_output
    assert task_output.endswith("a status 18\n")


def test_loopback_is_the_tasks_own(run):
    script = "echo mine >/tmp/f; python3 -m http.server -d /tmp 8000 >/dev/null 2>&1 &\n"
    task, task_output = run(f"{script}until curl -sf http://localhost:8000/f; do sleep 0.02; done")
    assert (task_output, task["blocked"]) == ("mine\n", [])


def test_a_task_cannot_fill_the_log(box, run):
    task, _ = run("curl -s 'http://h[1-300].example/' >/dev/null")
    assert len(list_events(box, task["id"], "net.blocked")) == MAX_BLOCKED_HOSTS + 1
    assert task["blocked"][-1]["host"] == "*"


def test_connections_are_capped_and_malformed_requests_are_rejected(run):
    _, task_output = run(f"""python3 - <<'END'
import os, socket
proxy = ("127.0.0.1", int(os.environ["http_proxy"].rpartition(":")[2]))
held = [socket.create_connection(proxy) for _ in range({MAX_CONNECTIONS + 1})]
print(held.pop().recv(12).decode())
for line in (b"CONNECT  ", b"CONNECT a:b H", b"CONNECT \\xff:1 H", b"CONNECT [:1 H", b"\\0\\1",
             b"GET ftp://a/ HTTP/1.1\\r\\nHost: a", b"GET http://a:b/ HTTP/1.1\\r\\nHost: a"):
    (connection := held.pop()).sendall(line + b"\\r\\n\\r\\n")
    print(connection.recv(12).decode())
END""")
    assert [line[-3:] for line in task_output.splitlines()] == ["429"] + ["400"] * 7


def test_the_port_outside_a_task_refuses(run):
    _, task_output = run("echo ${http_proxy##*:}")
    with closing(HTTPConnection("127.0.0.1", int(task_output))) as connection:
        connection.request("POST", "/v1/messages", "{}")
        response = connection.getresponse()
        assert response.status == 403
        assert b"only from inside a task" in response.read()


async def test_the_address_that_was_checked_is_the_one_connected_to(site):
    resolved_hosts = []

    async def resolve_host(host, port):
        resolved_hosts.append(host)
        return [parse_address("127.0.0.1")]

    client, url = UpstreamClient(resolve_host), URL(f"http://{site}/").with_host("unknown.invalid")
    async with await client.send_request("GET", url, {}, None) as response:
        assert "Host: unknown.invalid" in await response.text()
    await client.close()
    assert resolved_hosts == ["unknown.invalid"]
