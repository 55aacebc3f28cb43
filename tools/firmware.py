"""A VM's UEFI firmware and its enrolled keys."""

from pathlib import Path
from typing import Literal

from tools.boot_key import BootKey
from tools.commands import run
from tools.toolstree import wrap_in_tools_tree

# `microsoft` has the factory keys. `ours` also has our boot key enrolled as a MOK.
SecureBoot = Literal["off", "microsoft", "ours"]

FIRMWARE = "/usr/share/OVMF/OVMF_CODE_4M.secboot.fd"
_SHIM_GUID = "605dab50-e046-4300-abb6-3dd810dd8b23"


def reset_firmware(directory: Path, secure_boot: SecureBoot) -> None:
    variables = f"/usr/share/OVMF/OVMF_VARS_4M{'' if secure_boot == 'off' else '.ms'}.fd"
    if secure_boot == "ours":
        enrol = ["virt-fw-vars", "-i", variables, "-o", "firmware.raw", "--add-mok", _SHIM_GUID]
        run(
            wrap_in_tools_tree(
                [*enrol, "/mnt/key"], directory, {"key": BootKey.get_development_key().file}
            )
        )
        variables = "firmware.raw"
    run(
        wrap_in_tools_tree(
            ["qemu-img", "convert", "-O", "qcow2", variables, "firmware.qcow2"], directory
        )
    )
    (directory / "firmware.raw").unlink(missing_ok=True)
