"""Factory reset. While its addon is on the ESP, every boot starts gurtos-reset.target."""

from pathlib import Path

RESET_ADDON = Path("/usr/lib/gurtos/reset.addon.efi")
INSTALLED_ADDON = f"loader/addons/{RESET_ADDON.name}"
# Erasing an unencrypted partition can take hours, so this marker prevents a repeat.
ERASED_MARKER = "loader/addons/reset.erased"
