"""The API's TLS certificate, which is stored in the vault's directory."""

import asyncio
import fcntl
import re
import socket
import ssl
from pathlib import Path

from box.auth.certificates import describe_certificate, generate_self_signed
from box.errors import CannotStart, Invalid
from box.eventlog.log import EventLog
from box.linux.fs.durability import write_atomically
from box.linux.syscalls import open_memory_file
from box.models.access import Certificate
from box.models.event_types import CertificateChanged
from box.store.config import Config
from box.vault.file import require_private

_SUPPLIED_NAME, _SELF_SIGNED_NAME = "tls.pem", "tls-self-signed.pem"
_EXPECTED_CONTENT = "a PEM certificate and its matching private key, with no passphrase"


class Tls:
    def __init__(self, config: Config, log: EventLog) -> None:
        """Blocks."""
        self._config = config
        self._supplied_path = config.vault.with_name(_SUPPLIED_NAME)
        self._log = log
        self._lock = asyncio.Lock()
        _ensure_self_signed(config)
        self.context, self.certificate = _load_file(_get_active_path(config))

    async def install_certificate(self, pem: bytes, who: str) -> None:
        """Store the certificate and key in `pem`, and use them for new connections."""
        try:
            loaded = await asyncio.to_thread(_load_pem, pem, supplied=True)
        except (ssl.SSLError, ValueError) as error:
            message = f"Expected {_EXPECTED_CONTENT}. ({_format_ssl_error(error)})"
            raise Invalid("bad_certificate", message) from None
        async with self._lock:
            await asyncio.to_thread(write_atomically, self._supplied_path, pem)
            await self._activate_certificate(loaded, who)

    async def remove_certificate(self, who: str) -> None:
        """Delete the supplied certificate, and revert to the self-signed one."""
        async with self._lock:
            if self.certificate.supplied:
                loaded = await asyncio.to_thread(
                    _load_file, self._supplied_path.with_name(_SELF_SIGNED_NAME)
                )
                await asyncio.to_thread(self._supplied_path.unlink, missing_ok=True)
                await self._activate_certificate(loaded, who)

    async def _activate_certificate(
        self, loaded: tuple[ssl.SSLContext, Certificate], who: str
    ) -> None:
        self.context, self.certificate = loaded
        fingerprint = self.certificate.fingerprint
        await self._log.append(CertificateChanged(who=who, fingerprint=fingerprint))


def _get_active_path(config: Config) -> Path:
    supplied = config.vault.with_name(_SUPPLIED_NAME)
    return supplied if supplied.exists() else supplied.with_name(_SELF_SIGNED_NAME)


def _ensure_self_signed(config: Config) -> None:
    path = config.vault.with_name(_SELF_SIGNED_NAME)
    with config.vault.open() as lock:
        # Several boxes may share a vault.
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            host = re.sub(r"[^a-z0-9.-]", "-", socket.gethostname().lower()) or "box"
            names = [host, f"{host}.local", "localhost"]
            write_atomically(path, b"".join(generate_self_signed(host, server_names=names)))


def _load_file(path: Path) -> tuple[ssl.SSLContext, Certificate]:
    require_private(path, "key")
    try:
        return _load_pem(path.read_bytes(), supplied=path.name == _SUPPLIED_NAME)
    except (ssl.SSLError, ValueError) as error:
        message = f"{path} is damaged ({_format_ssl_error(error)}): expected {_EXPECTED_CONTENT}."
        raise CannotStart("damaged_state", f"{message} Fix it, or move it away.") from error


def _load_pem(pem: bytes, *, supplied: bool) -> tuple[ssl.SSLContext, Certificate]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.options |= ssl.OP_NO_RENEGOTIATION
    # OpenSSL loads only from a path, and an unvalidated key must not be written to disk.
    with open_memory_file(pem) as file:
        context.load_cert_chain(f"/proc/self/fd/{file}", password="")
    return context, describe_certificate(pem, supplied=supplied)


def _format_ssl_error(error: Exception) -> str:
    return str(getattr(error, "reason", None) or "unreadable").lower().replace("_", " ")
