"""The local and remote endpoints of the API, and how each opens a connection."""

import os
import re
import socket
import sys
from abc import ABC, abstractmethod
from contextlib import ExitStack
from urllib.parse import urlsplit
lazy import hashlib
lazy import ipaddress
lazy import ssl

from box.client.errors import Unreachable, Untrusted, Unusable

_CONNECT_TIMEOUT_SECONDS = 10
_DEFAULT_PORT = 7700
_TCP_LISTEN_STATE = b"0A"


class Endpoint(ABC):
    host = "localhost"
    """The `Host` header."""
    token: str | None = None

    @abstractmethod
    def connect(self) -> socket.socket: ...


class Local(Endpoint):
    """The service on this machine: `api.sock` for root, loopback TCP for other accounts."""

    def __init__(self, home: str | os.PathLike[str] | None = None) -> None:
        self.home = os.fspath(home or os.environ.get("BOX_HOME") or "/var/lib/box")

    def __str__(self) -> str:
        return "this computer"

    def connect(self) -> socket.socket:
        try:
            return self._connect_unix_socket() if os.geteuid() == 0 else self._connect_loopback()
        except FileNotFoundError, ConnectionRefusedError:
            message = (
                f"No box is running on {self.home}. Start it with `sudo systemctl start box` or "
                "`sudo box serve`, or reach another one with `box connect`."
            )
        except (OSError, ValueError) as error:
            message = f"Cannot reach the box on {self.home}: {error}."
        raise Unreachable("not_running", message)

    def _connect_unix_socket(self) -> socket.socket:
        with ExitStack() as stack:
            # The full path may exceed the length limit of `sun_path`.
            home_fd = os.open(self.home, os.O_PATH)
            stack.callback(os.close, home_fd)
            connection = stack.enter_context(socket.socket(socket.AF_UNIX))
            connection.connect(f"/proc/self/fd/{home_fd}/api.sock")
            return connection.dup()

    def _connect_loopback(self) -> socket.socket:
        with open(os.path.join(self.home, "api.port")) as file:
            port, socket_uid = int(file.read()), os.fstat(file.fileno()).st_uid
        # After a crash, `api.port` is stale and any account may have bound the port.
        if not _is_listening(socket_uid, port):
            raise ConnectionRefusedError
        return socket.create_connection(("127.0.0.1", port), _CONNECT_TIMEOUT_SECONDS)


class Remote(Endpoint):
    """A service whose certificate is checked against a SHA-256 fingerprint on each connection."""

    def __init__(self, url: str, fingerprint: str | None, token: str | None = None) -> None:
        self._uses_tls, self._address = _parse_url(url)
        name, port = self._address
        self.host = f"[{name}]:{port}" if ":" in name else f"{name}:{port}"
        self.url = f"{'https' if self._uses_tls else 'http'}://{self.host}"
        self.fingerprint = parse_fingerprint(fingerprint) if fingerprint else None
        self.token = token and token.strip()
        if self.token and not re.fullmatch(r"[!-~]+", self.token):
            raise Unusable("bad_token", "Invalid token: expected only printable ASCII characters.")

    def __str__(self) -> str:
        return self.url

    def connect(self) -> socket.socket:
        if self._uses_tls and not self.fingerprint:
            message = f"No certificate is pinned for {self}. Set BOX_FINGERPRINT, or `box connect`."
            raise Untrusted("no_fingerprint", message)
        connection = self._open_connection()
        if (presented := _get_peer_fingerprint(connection)) != self.fingerprint and self._uses_tls:
            connection.close()
            raise Untrusted(
                "wrong_certificate",
                f"{self} showed the certificate {presented}, not the pinned {self.fingerprint}. "
                "Nothing was sent. If the box has a new certificate, `box connect` again.",
            )
        return connection

    def fetch_fingerprint(self) -> str | None:
        """Return the unverified fingerprint of the server's certificate, or None without TLS."""
        with self._open_connection() as connection:
            return _get_peer_fingerprint(connection)

    def _open_connection(self) -> socket.socket:
        try:
            connection = socket.create_connection(self._address, _CONNECT_TIMEOUT_SECONDS)
            if not self._uses_tls:
                return connection
            # `connect` checks the pinned fingerprint instead of a certificate chain.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            return context.wrap_socket(connection, server_hostname=self._address[0])
        except OSError as error:
            message = f"Cannot reach {self}: {error.strerror or error}."
            raise Unreachable("unreachable", message) from error


def _is_listening(uid: int, port: int) -> bool:
    """Return True if a socket of `uid` listens on `port` of 127.0.0.1 or of all addresses."""
    loopback = int.from_bytes(socket.inet_aton("127.0.0.1"), sys.byteorder)
    for table in ("tcp", "tcp6"):
        # To fill a large buffer, the kernel would walk its whole table of connections.
        with open(f"/proc/net/{table}", "rb", buffering=128) as sockets:
            next(sockets)
            for _, local_address, _, state, _, _, _, socket_uid, *_ in map(bytes.split, sockets):
                if state != _TCP_LISTEN_STATE:
                    break  # Listeners come first.
                address, local_port = (int(part, 16) for part in local_address.split(b":"))
                if (int(socket_uid), local_port) == (uid, port) and address in (0, loopback):
                    return True
    return False


def parse_fingerprint(text: str) -> str:
    """Normalise `text`, in any case and with any separators, to OpenSSL's `AB:CD:…` form."""
    digits = re.sub(r"^.*=|^sha-?256|[\s:-]", "", text.strip().lower())
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        message = f"{text!r} is not a SHA-256 fingerprint. `box pair` on the box shows it."
        raise Unusable("bad_fingerprint", message)
    return bytes.fromhex(digits).hex(":").upper()


def _get_peer_fingerprint(connection: socket.socket) -> str | None:
    if not isinstance(connection, ssl.SSLSocket):
        return None
    return parse_fingerprint(hashlib.sha256(connection.getpeercert(True) or b"").hexdigest())


def _parse_url(text: str) -> tuple[bool, tuple[str, int]]:
    try:
        url = urlsplit(text.strip() if "://" in text else f"https://{text.strip()}")
        if len(url.hostname or "") > 254:  # before the encoding, which takes quadratic time
            raise ValueError
        name, port = (url.hostname or "").encode("idna").decode(), url.port or _DEFAULT_PORT
        if url.scheme not in ("http", "https") or not re.fullmatch(r"[\w.:%-]+", name):
            raise ValueError
    except ValueError:
        message = f"Invalid address {text!r}: expected a host and port, such as 192.168.1.20:7700."
        raise Unusable("bad_url", message) from None
    if url.scheme == "http" and not _is_loopback(name):
        raise Unusable("plain_http", f"{text} is unencrypted and not local. Use https://.")
    return url.scheme == "https", (name, port)


def _is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"
