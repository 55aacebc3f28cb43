"""The key that signs the boot files: one PEM file with an RSA key and its certificate."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key

from tools.cache import get_or_create
from tools.commands import ToolError, run
from tools.toolstree import wrap_in_tools_tree

# UEFI firmware is only required to accept 2048-bit keys.
_GENERATE_COMMAND = "openssl req -x509 -newkey rsa:2048 -noenc -days 36500 -subj /CN=GurtOS"


@dataclass(frozen=True)
class BootKey:
    file: Path
    certificate: bytes

    @classmethod
    def read(cls, file: Path) -> Self:
        hint = f"`{_GENERATE_COMMAND} -keyout FILE -out FILE` generates one."
        try:
            content = file.read_bytes()
            key = load_pem_private_key(content, None)
            certificate = x509.load_pem_x509_certificate(content)
        except OSError as error:
            raise ToolError(f"Cannot read the key {file}: {error.strerror}. {hint}") from None
        except ValueError, TypeError, UnsupportedAlgorithm:
            key = None
        if not isinstance(key, RSAPrivateKey) or key.public_key() != certificate.public_key():
            raise ToolError(
                f"{file} is not an RSA key without a passphrase, with its certificate. {hint}"
            )
        return cls(file.resolve(), certificate.public_bytes(Encoding.DER))

    @classmethod
    def get_development_key(cls) -> Self:
        """Return this build machine's development key, generating it on first use."""

        def generate_key(directory: Path) -> None:
            run(
                [
                    *_GENERATE_COMMAND.split(),
                    "-keyout",
                    directory / "key.pem",
                    "-out",
                    directory / "key.pem",
                ]
            )

        return cls.read(get_or_create("boot-key", "development", generate_key) / "key.pem")

    def sign(self, program: Path) -> None:
        command = ["sbsign", "--key", "/mnt/key", "--cert", "/mnt/key", "--output", "signed.efi"]
        run(wrap_in_tools_tree([*command, program.name], program.parent, {"key": self.file}))
        program.with_name("signed.efi").replace(program)
