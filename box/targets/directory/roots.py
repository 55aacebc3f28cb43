"""Translating between a change list's paths and real paths."""

from collections.abc import Mapping
from pathlib import Path


class RootMap:
    """With several directories, a change's path starts with its directory's name."""

    def __init__(self, roots: Mapping[str, str]) -> None:
        self.by_prefix = {
            f"{name}/" if len(roots) > 1 else "": Path(path) for name, path in roots.items()
        }

    def get_real_path(self, path: str) -> str:
        prefix = "" if "" in self.by_prefix else path[: path.find("/") + 1]
        return f"{self.by_prefix.get(prefix, '')}/{path.removeprefix(prefix)}"

    def get_change_path(self, real_path: Path) -> str | None:
        """Return None if `real_path` is outside every directory."""
        for prefix, root in self.by_prefix.items():
            if real_path.is_relative_to(root):
                return f"{prefix}{real_path.relative_to(root)}"
        return None
