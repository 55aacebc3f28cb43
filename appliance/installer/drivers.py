"""Finds the kernel modules that a disk needs and that the initrd does not contain."""

from collections.abc import Iterator
from pathlib import Path

from appliance.errors import ApplianceError

# Written by the initrd's gurtos-list-modules.service, one path per line.
INITRD_MODULES_FILE = Path("/run/gurtos-initrd-modules")


def read_initrd_modules(list_file: Path = INITRD_MODULES_FILE) -> set[str]:
    """Return the module names as sysfs spells them, with `_` in place of `-`."""
    try:
        paths = list_file.read_text().splitlines()
    except OSError as error:
        raise ApplianceError(
            f"Cannot read the initrd's module list {list_file}: {error.strerror}."
        ) from None
    return {Path(path).name.partition(".")[0].replace("-", "_") for path in paths}


def find_missing_modules(
    disk: Path, initrd_modules: set[str], sysfs: Path = Path("/sys")
) -> list[str]:
    """Return the loadable modules that drive `disk` or an ancestor, less `initrd_modules`."""
    # Sysfs spells /dev/cciss/c0d0 as cciss!c0d0.
    block_device = sysfs / "block" / str(disk.relative_to("/dev")).replace("/", "!")
    modules = {device / "driver/module" for device in _iterate_ancestors(block_device)}
    # A built-in driver has no `module` link, or one to a directory without `initstate`.
    loadable = {module.resolve().name for module in modules if (module / "initstate").exists()}
    return sorted(loadable - initrd_modules)


def _iterate_ancestors(block_device: Path) -> Iterator[Path]:
    # The parent of a multipath NVMe namespace is a virtual subsystem with links to its controllers.
    for device in (block_device, *block_device.glob("device/nvme[0-9]*")):
        yield from (device.resolve(), *device.resolve().parents)
