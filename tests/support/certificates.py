"""TLS for servers that tests start."""

import ssl

from box.linux.processes import run_program


def create_self_signed_context(directory):
    """Return a server context for 127.0.0.1 and the path of its self-signed certificate."""
    key, certificate = directory / "key.pem", directory / "certificate.pem"
    run_program(
        *("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test"),
        *("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate),
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, certificate
