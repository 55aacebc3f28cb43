"""Generating self-signed certificates, and computing fingerprints and public key pins."""

import base64
import hashlib
import ipaddress
import re
from collections.abc import Sequence
from datetime import UTC, datetime

from pyasn1.codec.der import decoder
from pyasn1.error import PyAsn1Error
from pyasn1.type import univ

# Only the first start generates certificates.
lazy from cryptography import x509
lazy from cryptography.hazmat.primitives import hashes, serialization
lazy from cryptography.hazmat.primitives.asymmetric import ec
lazy from cryptography.x509.oid import ExtendedKeyUsageOID

from box.models.access import Certificate

_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----(.*?)-----END CERTIFICATE-----", re.DOTALL)
_VERSION_TAG = 0xA0
# Valid at any time, because the clock may be wrong at first boot.
_VALIDITY = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)


def generate_self_signed(
    common_name: str, *, server_names: Sequence[str] | None
) -> tuple[bytes, bytes]:
    """Return a PEM key and certificate for `server_names`, or for a CA if that is None."""
    key, is_ca = ec.generate_private_key(ec.SECP256R1()), server_names is None
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])
    usage = x509.KeyUsage(
        digital_signature=not is_ca,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=is_ca,
        crl_sign=is_ca,
        encipher_only=False,
        decipher_only=False,
    )
    builder = (
        x509.CertificateBuilder(
            name, name, key.public_key(), x509.random_serial_number(), *_VALIDITY
        )
        .add_extension(x509.BasicConstraints(is_ca, 0 if is_ca else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
    if server_names is not None:
        loopback = [x509.IPAddress(ipaddress.ip_address(text)) for text in ("127.0.0.1", "::1")]
        names = x509.SubjectAlternativeName([*map(x509.DNSName, server_names), *loopback])
        purpose = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        builder = builder.add_extension(names, critical=False).add_extension(
            purpose, critical=False
        )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private, builder.sign(key, hashes.SHA256()).public_bytes(pem)


def describe_certificate(pem: bytes, *, supplied: bool) -> Certificate:
    """Describe the first certificate in `pem`, a chain that OpenSSL has already loaded."""
    match = _PEM.search(pem)
    if match is None:
        raise ValueError("no PEM certificate block")
    der = base64.b64decode(match[1])
    # RFC 5280: an optional version, then serial, algorithm, issuer, validity, subject, key.
    fields = _decode_sequence(_decode_sequence(der)[0])
    public_key = fields[6 if fields[0][0] == _VERSION_TAG else 5]
    return Certificate(
        fingerprint=hashlib.sha256(der).digest().hex(":").upper(),
        pin="sha256//" + base64.b64encode(hashlib.sha256(public_key).digest()).decode(),
        supplied=supplied,
    )


def _decode_sequence(der: bytes) -> list[bytes]:
    """Return the encoded members of the DER sequence `der`.

    pyasn1 is used because importing `cryptography` would add 9 MB to the idle service.
    """
    try:
        members, _ = decoder.decode(der, asn1Spec=univ.SequenceOf(componentType=univ.Any()))
    except PyAsn1Error as error:
        raise ValueError("the certificate is not valid DER") from error
    return [bytes(member) for member in members]
