"""TLS on the API's port, from another network namespace."""

import hashlib
import socket
import ssl
import subprocess
from contextlib import closing
from datetime import UTC, datetime

import pytest
from cryptography import x509

from tests.api.callers import (
    BOX_V4,
    PHONE_V4,
    PHONE_V6,
    get_status_and_code,
    make_network_caller,
    pair_device,
)


def fetch_certificate(box, network):
    with closing(make_network_caller(box, network).connect()) as sock:
        return sock.getpeercert(binary_form=True)


def compute_fingerprint(der):
    return hashlib.sha256(der).digest().hex(":").upper()


def generate_certificate(directory, *options):
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-subj", "/CN=box.example.org"]
    files = ["-keyout", directory / "key", "-out", directory / "certificate"]
    subprocess.run([*command, *files, *(options or ["-nodes"])], check=True, capture_output=True)
    return {name: (directory / name).read_text() for name in ("certificate", "key")}


def test_certificate_is_self_signed_persistent_and_never_expires(server, network):
    der = fetch_certificate(server, network)
    certificate = x509.load_der_x509_certificate(der)
    assert certificate.issuer == certificate.subject
    assert not certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    assert certificate.not_valid_before_utc <= datetime(1970, 1, 1, tzinfo=UTC)
    assert certificate.not_valid_after_utc.year == 9999
    assert server.post("/api/pair/start")["fingerprint"] == compute_fingerprint(der)
    assert server.vault.with_name("tls-self-signed.pem").stat().st_mode & 0o777 == 0o600
    server.restart()
    assert fetch_certificate(server, network) == der


def test_certificate_passes_strict_verification_and_is_not_from_relay_ca(server, network):
    def connect(context):
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        with socket.create_connection(("127.0.0.1", server.port)) as sock:
            context.wrap_socket(sock, server_hostname=socket.gethostname()).close()

    connect(ssl.create_default_context(cadata=fetch_certificate(server, network)))
    with pytest.raises(ssl.SSLCertVerificationError):
        connect(ssl.create_default_context(cafile=server.home / "relay-ca.pem"))


def test_browser_is_redirected_to_its_host_header(server, network):
    browser = make_network_caller(server, network, tls=False).with_headers(Accept="text/html,*/*")
    response = browser.with_headers(Host="127.0.0.1:17700").call("GET", "/tasks/t1?path=a%20b")
    assert response.status == 307
    assert response.headers["Location"] == "https://127.0.0.1:17700/tasks/t1?path=a%20b"
    assert get_status_and_code(browser.with_headers(Host="other.example").call("GET", "/")) == (
        403,
        "foreign_host",
    )


@pytest.mark.parametrize("source", [PHONE_V4, PHONE_V6])
def test_suggested_curl_command_works(server, network, source):
    token = pair_device(server, owner=True)["token"]
    cleartext_caller = make_network_caller(server, network, source, tls=False).with_token(token)
    response = cleartext_caller.call("GET", "/api/log?limit=1&after=0")
    assert get_status_and_code(response) == (400, "use_https")
    command_line = response.json["curl"]
    assert response.body.count(command_line.encode()) == 2
    assert token.encode() not in response.body
    assert '"seq":1,' in network.run_shell(command_line, BOX_TOKEN=token).stdout
    assert (
        '"ok":true'
        in network.run_shell(cleartext_caller.call("GET", "/api/health").json["curl"]).stdout
    )
    command_line = cleartext_caller.call("PUT", "/api/vault/KEY", {"value": "sk-1"}).json["curl"]
    assert (
        '"name":"KEY"'
        in network.run_shell(command_line, '{"value": "sk-2"}', BOX_TOKEN=token).stdout
    )
    assert server.vault.read_text() == "KEY=sk-2\n"


def test_suggested_curl_command_quotes_url(server, network, scratch_directory):
    cleartext_caller = make_network_caller(server, network, tls=False)
    command_line = cleartext_caller.call(
        "GET", f"/api/health?';touch$IFS{scratch_directory}/ran;$(id)`id`[1-2]"
    ).json["curl"]
    assert network.run_shell(command_line).stdout.count('"ok":true') == 1
    assert not (scratch_directory / "ran").exists()


def test_custom_certificate_is_installed_and_removed(server, network, scratch_directory):
    self_signed, custom = server.get("/api/tls"), generate_certificate(scratch_directory)
    old_command_line = (
        make_network_caller(server, network, tls=False).call("GET", "/api/health").json["curl"]
    )
    pasted = {name: "\ufeff " + text.replace("\n", "\r\n") for name, text in custom.items()}
    supplied = server.call("PUT", "/api/tls", pasted).expect_ok()
    assert fetch_certificate(server, network) == ssl.PEM_cert_to_DER_cert(custom["certificate"])
    server.restart()
    assert supplied == server.get("/api/tls")
    assert supplied["fingerprint"] == compute_fingerprint(fetch_certificate(server, network))
    url = f"https://{BOX_V4}:{server.port}/api/health"
    assert network.run_shell(f"curl -k --pinnedpubkey {supplied['pin']} {url}").returncode == 0
    pin_mismatch_exit_code = 90
    assert (
        network.run_shell(f"{old_command_line.rpartition(' ')[0]} {url}").returncode
        == pin_mismatch_exit_code
    )
    assert server.call("DELETE", "/api/tls").expect_ok() == self_signed
    assert compute_fingerprint(fetch_certificate(server, network)) == self_signed["fingerprint"]


def test_invalid_certificate_changes_nothing(server, scratch_directory):
    before, valid = server.get("/api/tls"), generate_certificate(scratch_directory)
    encrypted = generate_certificate(scratch_directory, "-passout", "pass:secret")
    for invalid in (encrypted, valid | {"key": ""}, encrypted | {"key": valid["key"]}):
        assert get_status_and_code(server.call("PUT", "/api/tls", invalid)) == (
            400,
            "bad_certificate",
        )
    assert server.get("/api/tls") == before
    assert not server.vault.with_name("tls.pem").exists()
