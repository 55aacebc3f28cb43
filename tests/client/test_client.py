"""The client against a real box."""

import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import pytest

from box.client import Client, ClientError, Local, Refused, Remote, Unreachable, Untrusted
from box.client.login import get_login_path, resolve_endpoint, save_login
from box.models.tasks import NewTask
from tests.support.trees import run_shell

TIMEOUT_SECONDS = 120


@pytest.fixture
def client(box):
    return Client(Local(box.home))


def test_non_utf8_names_round_trip(box, client, directory):
    run_shell(r"""mkdir "$(printf 'd\351')" """, directory)
    script = r"""echo x > "$(printf 'caf\351')"; touch other"""
    task = client.create_task(
        NewTask(prompt=script, worker="script", folder=f"{directory}/d\udce9")
    )
    box.wait_for_task(task.id)
    assert client.task(task.id).roots == {"d\udce9": f"{directory}/d\udce9"}
    with client.changed_file(task.id, "caf\udce9") as file:
        assert (file.size, b"".join(file.chunks())) == (2, b"x\n")
    assert [change.path for change in client.keep(task.id, ["caf\udce9"]).kept] == ["caf\udce9"]


def test_refused_has_code_error_and_conflicts(box, client, directory):
    task = box.complete_task("echo theirs > note", folder=directory)
    run_shell("echo mine > note", directory)
    with pytest.raises(Refused) as raised:
        client.keep(task)
    error = raised.value
    assert (error.http_status, error.conflicts) == (409, ["note"])
    response = box.call("POST", f"/api/tasks/{task}/keep").json
    assert (error.code, error.error) == (response["code"], response["error"])


def test_an_id_cannot_name_another_route(client):
    for name in ("../owner", "..", "", "x?y", "x/undo"):
        with pytest.raises(ClientError):
            client.task(name)


def test_an_upload_rejected_midway_reports_the_reason(dedicated_box):
    dedicated_box.update_settings(taskDiskMb=1)
    with pytest.raises(Refused, match="taskDiskMb"):
        Client(Local(dedicated_box.home)).upload("home", [("big", [bytes(1 << 20)] * 20)])


def test_root_reaches_a_home_too_long_for_a_socket_address(make_box, scratch_directory):
    box = make_box(BOX_HOME=scratch_directory / ("long name, " * 15))
    box.start()
    client = Client(Local(box.home))
    assert client.identity().owner
    assert client.take_setup_step("name").steps[0].step == "name"
    assert client.finish_setup() == client.setup()


def test_the_stream_yields_every_event_once_across_restarts(dedicated_box):
    client, received, connection_states = (
        Client(Local(dedicated_box.home)),
        SimpleQueue(),
        SimpleQueue(),
    )
    dedicated_box.complete_task("true")
    first_seq = len(dedicated_box.get("/api/log")) + 1
    stream = client.events(on_connection=connection_states.put)
    dedicated_box.complete_task("true")
    with ThreadPoolExecutor() as executor:
        reader = executor.submit(lambda: [received.put(event.seq) for event in stream])
        try:
            assert connection_states.get(timeout=TIMEOUT_SECONDS)
            for kill in (False, True):
                dedicated_box.restart(kill=kill)
                dedicated_box.complete_task("true")
                assert [connection_states.get(timeout=TIMEOUT_SECONDS) for _ in "12"] == [
                    False,
                    True,
                ]
            expected = list(range(first_seq, len(dedicated_box.get("/api/log")) + 1))
            assert [received.get(timeout=TIMEOUT_SECONDS) for _ in expected] == expected
        finally:
            stream.close()
        reader.result(TIMEOUT_SECONDS)
    assert received.empty()


def test_a_revoked_devices_stream_raises(box, client):
    code = client.start_pairing()
    address = f"localhost:{box.port}", code.fingerprint
    paired = Client(Remote(*address)).pair(code.code, "Phone")
    phone = Client(Remote(*address, paired.token))
    stream = phone.events(
        on_connection=lambda connected: connected and client.revoke(paired.device.id)
    )
    with pytest.raises(Refused) as raised:
        list(stream)
    assert raised.value.http_status == 401


def test_no_request_is_sent_on_a_fingerprint_mismatch(scratch_directory):
    key, certificate = scratch_directory / "key", scratch_directory / "certificate"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    context.num_tickets = 0

    def receive_request():
        with context.wrap_socket(server.accept()[0], server_side=True) as connection:
            return connection.recv(4096)

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as executor:
        received = executor.submit(receive_request)
        with pytest.raises(Untrusted):
            Client(Remote(f"127.0.0.1:{server.getsockname()[1]}", "ab" * 32, "token")).tasks()
        assert received.result(TIMEOUT_SECONDS) == b""


@pytest.mark.parametrize(
    ("response", "code"),
    [
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n[]", "connection_lost"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n[]\r\n", "connection_lost"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n<html>", "not_a_box"),
    ],
)
def test_a_truncated_or_non_json_response_raises(response, code):
    def send_response():
        with server.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(response)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=send_response).start()
        with pytest.raises(Unreachable) as raised:
            Client(Remote(f"http://127.0.0.1:{server.getsockname()[1]}", None)).tasks()
    assert raised.value.code == code


def test_an_unresponsive_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as server:
        endpoint = Remote(f"http://127.0.0.1:{server.getsockname()[1]}", None)
        with pytest.raises(Unreachable, match="does not answer"):
            Client(endpoint, timeout=0.05).health()


@pytest.mark.parametrize(
    ("address", "url"),
    [
        ("Gurt-BF07FE.local", "https://gurt-bf07fe.local:7700"),
        (" https://box.example:8443/tasks ", "https://box.example:8443"),
        ("[fd00::1]", "https://[fd00::1]:7700"),
        ("http://localhost:1", "http://localhost:1"),
    ],
)
def test_addresses_are_normalised(address, url):
    assert Remote(address, None).url == url


@pytest.mark.parametrize("address", ["", "http://box.example", "ftp://a", "a:port", "a b", "a..b"])
def test_an_unusable_or_unencrypted_address_is_refused(address):
    with pytest.raises(ClientError):
        Remote(address, None, "token")


def test_endpoint_precedence(monkeypatch, scratch_directory):
    monkeypatch.setattr("os.environ", {"XDG_CONFIG_HOME": str(scratch_directory)})
    assert resolve_endpoint().home == "/var/lib/box"
    save_login(Remote("saved.example", "ab" * 32, "saved"))
    assert resolve_endpoint().token == "saved"
    with open(get_login_path(), "w") as file:
        file.write("[")
    with pytest.raises(ClientError, match=r"login\.json is damaged"):
        resolve_endpoint()
    monkeypatch.setenv("BOX_HOME", "/elsewhere")
    assert resolve_endpoint().home == "/elsewhere"
    monkeypatch.setenv("BOX_URL", "other.example")
    assert (resolve_endpoint().url, resolve_endpoint().token) == (
        "https://other.example:7700",
        None,
    )
