"""A Debian 13 tree with GNOME's programs, so that every host tests the image's versions."""

import shutil
from functools import cache
from pathlib import Path

from tools.cache import compute_digest, get_or_create
from tools.interpreter.pygobject import build_pygobject
from tools.interpreter.runtime import PREFIX, SITE_PACKAGES, build_runtime
from tools.toolstree import build_debian_tree

PYTHON = f"{PREFIX}/bin/python"
SOURCE = Path("/usr/src/gurtos")
PACKAGES = [
    "adwaita-icon-theme",
    "at-spi2-core",
    "dbus-daemon",
    "dbus-session-bus-common",
    "dbus-system-bus-common",
    "fonts-cantarell",
    "fonts-dejavu-core",
    "gir1.2-adw-1",
    "gir1.2-atspi-2.0",
    "gir1.2-gtk-4.0",
    "gnome-shell",
    "libgirepository-2.0-0",
    "libglib2.0-bin",
    "librsvg2-common",
    "nautilus",
    "python3-gi",
    "python3-nautilus",
    "x11-apps",
    "xdotool",
    "xvfb",
]


@cache
def get_gnome_tree() -> Path:
    return build_debian_tree("gnome", "GNOME", PACKAGES)


@cache
def get_python_layer() -> Path:
    """Build the `/usr` overlay layer with the image's Python, which imports from `SOURCE`."""
    parts = [build_pygobject(), build_runtime()]

    def populate_layer(layer: Path) -> None:
        (layer / SOURCE.relative_to("/usr")).mkdir(parents=True)
        prefix = layer / PREFIX.relative_to("/usr")
        for part in parts:
            shutil.copytree(part, prefix, symlinks=True, dirs_exist_ok=True)
        (prefix / SITE_PACKAGES / "gurtos.pth").write_text(str(SOURCE))

    return get_or_create(
        "gnome-python", compute_digest(*(part.name for part in parts)), populate_layer
    )
