"""The certificate with which the proxy terminates TLS for a provider's hosts."""

import ssl
from functools import cache

# Only Droid's tasks need these.
lazy from cryptography import x509
lazy from cryptography.hazmat.primitives import hashes, serialization
lazy from cryptography.hazmat.primitives.asymmetric import ec

from box.linux.syscalls import open_memory_file
from box.store.layout import Home


@cache
def create_relay_context(home: Home, hosts: tuple[str, ...]) -> ssl.SSLContext:
    """Issue a certificate for `hosts` from the box's CA, with a key held in memory only. Blocks."""
    authority = x509.load_pem_x509_certificate((home.ca / "cert.pem").read_bytes())
    signer = serialization.load_pem_private_key((home.ca / "key.pem").read_bytes(), None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, hosts[0])])
    signed_by = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    certificate = (
        x509.CertificateBuilder(
            authority.subject, subject, key.public_key(), x509.random_serial_number()
        )
        .not_valid_before(authority.not_valid_before_utc)
        .not_valid_after(authority.not_valid_after_utc)
        .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, hosts)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([x509.OID_SERVER_AUTH]), critical=False)
        .add_extension(signed_by, critical=False)
        .sign(signer, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with open_memory_file(private + certificate.public_bytes(pem)) as file:
        context.load_cert_chain(f"/proc/self/fd/{file}")
    return context
