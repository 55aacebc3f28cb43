"""Boot entries: one UKI per version, with systemd-boot's boot counter in its file name.

systemd-boot starts the newest entry that has no counter or has attempts left. It decrements the
counter by renaming: `gurtos_1.2.0+2.efi`, then `+1-1`, then `+0-2`.
"""

import os
import re
import shutil
from pathlib import Path

from box.linux.fs.durability import sync_directory

# More than one, so that a power failure during the first boot does not cause a rollback.
BOOT_ATTEMPTS = 2
_EXHAUSTED_COUNTER = re.compile(r"\+0+[-.]")


class BootEntries:
    def __init__(self, esp: Path) -> None:
        self._directory = esp / "EFI/Linux"

    def add_with_boot_counter(self, version: str, uki: Path) -> None:
        temporary_file = self._directory / "gurtos_draft.tmp"
        with uki.open("rb") as source, temporary_file.open("wb") as target:
            shutil.copyfileobj(source, target)
            target.flush()
            os.fsync(target.fileno())
        self._rename_durably(temporary_file, f"gurtos_{version}+{BOOT_ATTEMPTS}.efi")

    def mark_good(self, version: str) -> None:
        for file in self._find_files(version):
            self._rename_durably(file, f"gurtos_{version}.efi")

    def mark_bad(self, version: str) -> None:
        for file in self._find_files(version):
            self._rename_durably(file, f"gurtos_{version}+0-1.efi")

    def get_uki_path(self, version: str) -> Path:
        return self._find_files(version)[0]

    def is_good(self, version: str) -> bool:
        return (self._directory / f"gurtos_{version}.efi").exists()

    def has_entry(self, version: str) -> bool:
        return bool(self._find_files(version))

    def can_boot(self, version: str) -> bool:
        return any(not _EXHAUSTED_COUNTER.search(file.name) for file in self._find_files(version))

    def remove_all_except(self, version: str) -> None:
        for file in set(self._directory.glob("gurtos_*")) - set(self._find_files(version)):
            file.unlink()
        sync_directory(self._directory)

    def _find_files(self, version: str) -> list[Path]:
        name = re.compile(rf"gurtos_{re.escape(version)}(\+\d+(-\d+)?)?\.efi")
        return [file for file in self._directory.iterdir() if name.fullmatch(file.name)]

    def _rename_durably(self, file: Path, name: str) -> None:
        renamed = file.replace(self._directory / name)
        # FAT stores size and first cluster in the directory entry, which only the file's fsync
        # writes.
        with renamed.open("rb") as stream:
            os.fsync(stream.fileno())
        sync_directory(self._directory)
