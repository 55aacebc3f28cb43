"""The box's own certificate authority, which the proxy uses to relay TLS."""

from box.auth.certificates import generate_self_signed
from box.linux.fs.durability import write_atomically
from box.store.layout import Home


def ensure_authority(home: Home) -> None:
    """Write `ca/key.pem`, `ca/cert.pem` and `relay-ca.pem`, once."""
    key_file, certificate_file = home.ca / "key.pem", home.ca / "cert.pem"
    if not certificate_file.exists():
        key, certificate = generate_self_signed("GurtOS relay CA", server_names=None)
        write_atomically(key_file, key)
        write_atomically(certificate_file, certificate)
    if not home.relay_ca.exists():
        write_atomically(home.relay_ca, certificate_file.read_bytes(), 0o644)
