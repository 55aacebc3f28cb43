"""A running release build. It has no shell, so tests use its console and its HTTPS API."""

import hashlib
import json
import re
import ssl

from tools.commands import run

CODE = r"Pairing code  (\w{4}-\w{4}-\w{4})"


class NetworkBox:
    def __init__(self, machine, port, token=None):
        self.machine, self.port, self.token = machine, port, token

    def call_api(self, path, body=None):
        curl = ["curl", "-ksS", "--retry", "5", "--retry-all-errors", "--max-time", "120"]
        curl += ["-H", f"authorization: Bearer {self.token}"] if self.token else []
        curl += [] if body is None else ["--json", json.dumps(body)]
        return json.loads(run([*curl, f"https://127.0.0.1:{self.port}/api{path}"]))

    def pair_with_code_on_screen(self):
        self.token = None
        code = re.findall(CODE, self.machine.console)[-1]
        paired = self.call_api("/pair", {"code": code, "name": "Laptop"})
        assert paired["device"]["owner"]
        self.token = paired["token"]
        return paired["device"]["id"]

    def read_console_fingerprint(self):
        rows = re.findall(r"(?m)^  ((?:[0-9A-F]{2}:?){8})", self.machine.console)
        return bytes.fromhex("".join(rows[-4:]).replace(":", ""))

    def fetch_tls_fingerprint(self):
        certificate = ssl.get_server_certificate(("127.0.0.1", self.port))
        return hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate)).digest()
