"""The installation medium: the CD or USB drive that the installer booted from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from appliance.commands import run_command
from appliance.errors import ApplianceError

ESP_MOUNT = Path("/run/gurtos/esp")
# The one file on the ISO's ESP that is not installed.
LIVE_ADDON = "loader/addons/live.addon.efi"


@dataclass(frozen=True)
class Medium:
    usr: Path
    verity: Path
    usr_hash: str

    @classmethod
    def from_kernel_command_line(cls) -> Self:
        arguments = Path("/proc/cmdline").read_text().split()
        options = dict(argument.split("=", 1) for argument in arguments if "=" in argument)

        def get_partition(option: str) -> Path:
            return Path("/dev/disk/by-partlabel", options[option].removeprefix("PARTLABEL="))

        return cls(
            usr=get_partition("systemd.verity_usr_data"),
            verity=get_partition("systemd.verity_usr_hash"),
            usr_hash=options["usrhash"],
        )

    def verify_integrity(self) -> None:
        """Verify every block of /usr. dm-verity has checked only the blocks read so far."""
        try:
            run_command("veritysetup", "verify", self.usr, self.verity, self.usr_hash)
        except ApplianceError as error:
            raise ApplianceError(
                f"This copy of GurtOS is damaged ({error}). Download or write the ISO again."
            ) from error
