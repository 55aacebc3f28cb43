"""The spare slot: the boot disk's /usr and verity partitions that are not in use."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from uuid import UUID

from appliance.commands import run_command
from appliance.errors import ApplianceError
from appliance.updater.bundle import CHUNK_BYTES, ProgressCallback
from appliance.updater.release import Release

# From the Discoverable Partitions Specification, for x86-64.
_PARTITION_TYPES = {
    "8484680C-9521-48C6-9C11-B0720656F69E": "usr",
    "77FF5F63-E7B6-4633-ACF4-1565B864C0E6": "verity",
}
_SYSFS_BLOCK = Path("/sys/class/block")


@dataclass(frozen=True)
class SpareSlot:
    disk: Path
    partitions: dict[str, Path]

    @classmethod
    def find_on_boot_disk(cls) -> Self:
        """Find the disk through /usr, since another disk may have the same labels and UUIDs."""
        mapped = _SYSFS_BLOCK / Path("/dev/mapper/usr").resolve().name
        in_use = [link.resolve() for link in (mapped / "slaves").iterdir()]
        disk = Path("/dev", in_use[0].parent.name)
        table = json.loads(run_command("sfdisk", "--json", disk))["partitiontable"]["partitions"]
        spare = [
            (_PARTITION_TYPES[entry["type"]], Path(entry["node"]))
            for entry in table
            if entry["type"] in _PARTITION_TYPES
            and Path(entry["node"]).name not in {p.name for p in in_use}
        ]
        if sorted(kind for kind, _ in spare) != sorted(_PARTITION_TYPES.values()):
            raise ApplianceError(
                f"{disk} has {len(spare)} spare partitions; expected one /usr and one verity."
            )
        return cls(disk, dict(spare))

    def check_capacity(self, release: Release) -> None:
        for part in release.parts:
            device = self.partitions.get(part.name)
            if device and part.size > 512 * int((_SYSFS_BLOCK / device.name / "size").read_text()):
                raise ApplianceError(f"The update's {part.name} part is larger than {device}.")

    def write_release(
        self, release: Release, source_directory: Path, report_progress: ProgressCallback
    ) -> None:
        for name in self.partitions:
            self._set_partition_attribute("--part-label", name, "_empty")
        total_bytes, written_bytes = (
            sum((source_directory / name).stat().st_size for name in self.partitions),
            0,
        )
        for name, device in self.partitions.items():
            with (source_directory / name).open("rb") as source, device.open("r+b") as target:
                while chunk := source.read(CHUNK_BYTES):
                    written_bytes += target.write(chunk)
                    report_progress(written_bytes / total_bytes)
                target.flush()
                os.fsync(target.fileno())
        # The UKI finds its slot by UUIDs that are the two halves of its hash.
        self._set_partition_attribute("--part-uuid", "usr", str(UUID(release.usr_hash[:32])))
        self._set_partition_attribute("--part-uuid", "verity", str(UUID(release.usr_hash[32:])))
        self._set_partition_attribute("--part-label", "usr", f"gurtos_{release.version}")
        self._set_partition_attribute("--part-label", "verity", f"gurtos_{release.version}_verity")

    def _set_partition_attribute(self, option: str, name: str, value: str) -> None:
        number = (_SYSFS_BLOCK / self.partitions[name].name / "partition").read_text().strip()
        run_command(
            "sfdisk", "--lock", "--no-reread", "--no-tell-kernel", option, self.disk, number, value
        )
