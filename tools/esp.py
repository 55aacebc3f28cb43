"""The signed boot files: shim, systemd-boot, the UKI, and the addons that change what it starts."""

import shutil
from pathlib import Path

from appliance.installer.medium import ESP_MOUNT, LIVE_ADDON
from tools.boot_key import BootKey
from tools.commands import run
from tools.toolstree import get_tools_tree, wrap_in_tools_tree

_MIB = 1024 * 1024
CERTIFICATE = "GurtOS.cer"
# With `/` on tmpfs, only the installer or the reset program writes to a disk.
_TMPFS_ROOT_OPTIONS = [
    "root=tmpfs",
    "rd.systemd.mask=systemd-repart.service",
    "systemd.mask=systemd-repart.service",
    "systemd.gpt_auto=no",
    # Imports the seed. The TPM does not unseal the key on a boot with an addon.
    "systemd.import_credentials=yes",
]


def make_reset_addon(target: Path, key: BootKey) -> None:
    _make_addon(target, ["systemd.unit=gurtos-reset.target"], key)


def make_esp(parts: Path, version: str, labels: dict[str, str], key: BootKey) -> None:
    """Build the ISO's ESP. It has the UKI to install, and an addon that starts the installer."""
    live_options = [
        f"systemd.verity_usr_data=PARTLABEL={labels['usr']}",
        f"systemd.verity_usr_hash=PARTLABEL={labels['verity']}",
        f"systemd.mount-extra=PARTLABEL={labels['esp']}:{ESP_MOUNT}:vfat:ro",
        "systemd.unit=gurtos-installer.target",
    ]
    esp, shim = parts / "esp", get_tools_tree() / "usr/lib/shim"
    _make_addon(esp / LIVE_ADDON, live_options, key)
    for program in ("systemd-bootx64.efi", "system.efi"):
        key.sign(parts / program)
    files = {
        "EFI/BOOT/BOOTX64.EFI": shim / "shimx64.efi.signed",
        "EFI/BOOT/mmx64.efi": shim / "mmx64.efi.signed",
        # Debian's shim loads only this file name.
        "EFI/BOOT/grubx64.efi": parts / "systemd-bootx64.efi",
        f"EFI/Linux/gurtos_{version}.efi": parts / "system.efi",
    }
    for name, source in files.items():
        (esp / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, esp / name)
    (esp / CERTIFICATE).write_bytes(key.certificate)
    (esp / "loader/loader.conf").write_text("editor no\n")
    # shim's key manager lists the entries in this order.
    root_entries = (CERTIFICATE, "EFI", "loader")
    mebibytes = sum(source.stat().st_size for source in files.values()) // _MIB + 2
    for command in (
        ["mkfs.vfat", "-n", "GURTOS-BOOT", "-C", "system.esp.raw", str(mebibytes * 1024)],
        ["mcopy", "-s", "-i", "system.esp.raw", *(f"esp/{name}" for name in root_entries), "::"],
    ):
        run(wrap_in_tools_tree(command, parts))


def _make_addon(target: Path, options: list[str], key: BootKey) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    command = ["ukify", "build", f"--cmdline={' '.join([*_TMPFS_ROOT_OPTIONS, *options])}"]
    run(wrap_in_tools_tree([*command, f"--output={target.name}"], target.parent))
    key.sign(target)
