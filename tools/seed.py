"""Writes a small volume whose presence makes the installer erase a disk without asking."""

import argparse
import getpass
import os
import tempfile
from dataclasses import asdict
from pathlib import Path

from appliance.encryption.config import ENCRYPTION_KINDS
from appliance.encryption.recovery import generate_recovery_key
from appliance.errors import ApplianceError
from appliance.installer.seed import CREDENTIAL, VOLUME_LABEL, Seed, parse_seed
from box.auth.devices import generate_token
from tools.commands import ToolError, exit_on_failure, print_status, run
from tools.toolstree import wrap_in_tools_tree

_VOLUME_KIB = 1024


def format_seed(seed: Seed) -> str:
    def quote_value(value: str) -> str:
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'

    text = "".join(f"{key.upper()}={quote_value(v)}\n" for key, v in asdict(seed).items() if v)
    try:
        parse_seed(text.encode(errors="surrogateescape"))
    except ApplianceError as error:
        raise ToolError(str(error)) from None
    return text


def write_volume(seed: Seed, target: Path) -> None:
    text = format_seed(seed)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / CREDENTIAL).write_text(text)
        for command in (
            ["mkfs.vfat", "-n", VOLUME_LABEL, "-C", "seed.img", str(_VOLUME_KIB)],
            ["mcopy", "-i", "seed.img", CREDENTIAL, "::"],
        ):
            run(wrap_in_tools_tree(command, directory))
        try:
            with open(target, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write((directory / "seed.img").read_bytes())
        except OSError as error:
            raise ToolError(f"Cannot write {target}: {error.strerror}.") from None


def _prompt_passphrase() -> str:
    passphrase = getpass.getpass("The disk's passphrase: ").strip()
    if not passphrase or getpass.getpass("Again: ").strip() != passphrase:
        raise ToolError("The passphrases are empty, or differ.")
    return passphrase


def main() -> None:
    parser = argparse.ArgumentParser(prog="./just seed", description=__doc__)
    parser.add_argument("--disk", required=True, help="the disk to erase, such as /dev/nvme0n1")
    parser.add_argument("--name", help="what people call the box")
    parser.add_argument("--feed", help="where it looks for updates; default: where its ISO says")
    parser.add_argument(
        "--encryption", type=str.lower, choices=ENCRYPTION_KINDS, default="tpm", help="default: tpm"
    )
    parser.add_argument("--output", type=Path, default=Path("seed.img"), help="default: seed.img")
    arguments = parser.parse_args()
    token, kind = generate_token(), arguments.encryption
    passphrase = _prompt_passphrase() if kind == "passphrase" else None
    key = None if kind == "none" else generate_recovery_key()
    seed = Seed(arguments.disk, arguments.name, token, arguments.feed, kind, passphrase, key)
    write_volume(seed, arguments.output)
    if "SUDO_UID" in os.environ:
        os.chown(arguments.output, int(os.environ["SUDO_UID"]), int(os.environ["SUDO_GID"]))
    print_status(
        f"Wrote {arguments.output.resolve()}. Attach it as a disk, or write it to a second stick."
    )
    print_status(f"The owner's token will be {token}")
    if key:
        print_status(f"The recovery key will be {key}")
        print_status("Save it. The seed holds it too, so erase the seed once the box is installed.")


if __name__ == "__main__":
    exit_on_failure(main)
