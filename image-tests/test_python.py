"""The image's pinned Python, and what it takes from Debian."""

import shlex

from guest_mock import PYTHON

from tools.interpreter.conda import read_lock

CONNECT_TO_API = """
import socket, ssl
context = ssl.create_default_context()
try:
    context.wrap_socket(socket.create_connection(("127.0.0.1", 7700)), server_hostname="127.0.0.1")
    print("trusted")
except ssl.SSLCertVerificationError:
    print("untrusted")
"""


def run_python(box, code):
    return box.run_shell(shlex.join([PYTHON, "-I", "-c", code]))


def test_the_service_runs_the_locked_python_with_debians_openssl(box):
    (locked,) = (package for package in read_lock() if package.name == "python")
    process = "/proc/$(systemctl show --value -p MainPID box)"
    assert box.run_shell(f"$(readlink {process}/exe) -V") == f"Python {locked.version}"
    libraries = box.run_shell(f"grep -o '/.*libssl.*' {process}/maps | sort -u")
    assert libraries == "/usr/lib/x86_64-linux-gnu/libssl.so.3"


def test_python_trusts_the_systems_certificate_authorities(box):
    code = "import ssl; print(ssl.create_default_context().cert_store_stats()['x509_ca'])"
    assert int(run_python(box, code)) > 100
    assert run_python(box, CONNECT_TO_API) == "untrusted"
    box.run_shell(
        "openssl x509 -in /etc/box/tls-self-signed.pem >> /etc/ssl/certs/ca-certificates.crt"
    )
    assert run_python(box, CONNECT_TO_API) == "trusted"


def test_python_reads_the_systems_time_zones(box):
    code = (
        "import datetime, zoneinfo\n"
        "print(zoneinfo.ZoneInfo('Asia/Tokyo').utcoffset(datetime.datetime(2026, 1, 1)))"
    )
    assert run_python(box, code) == "9:00:00"


def test_idle_service_memory_is_bounded(box):
    box.run_shell("systemctl restart box")
    status = box.run_shell("grep VmRSS /proc/$(systemctl show --value -p MainPID box)/status")
    assert int(status.split()[1]) <= 75 * 1024
