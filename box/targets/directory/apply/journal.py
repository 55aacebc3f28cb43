"""The write-ahead record from which a transaction is completed or rolled back after a crash."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import RootModel

from box.changes.manifest import Change
from box.linux.fs.durability import sync_directory
from box.linux.fs.handles import DirectoryId
from box.models.base import Model
from box.store.files import read_model, write_model


@dataclass(frozen=True, slots=True)
class ModeChange:
    """A change that is made in place, since a directory with entries cannot be swapped."""

    directory: DirectoryId
    old: int
    new: int


class Intent(Model):
    token: str
    roots: dict[str, str]
    steps: list[Change]
    """In the order in which they are swapped in."""
    anchors: dict[str, DirectoryId]
    """The parents of the staging directories, which the owner may rename at any time."""
    modes: dict[str, ModeChange] = {}


class _Inodes(RootModel[list[int]]):
    pass


@dataclass(frozen=True)
class Journal:
    """`<task>.json` exists while any entry is staged, and `<task>.swap` once swaps may begin."""

    directory: Path
    task_id: str

    @property
    def _intent_path(self) -> Path:
        return self.directory / f"{self.task_id}.json"

    @property
    def _inodes_path(self) -> Path:
        return self.directory / f"{self.task_id}.swap"

    def write_intent(self, intent: Intent) -> None:
        self._inodes_path.unlink(missing_ok=True)
        write_model(self._intent_path, intent)

    def read_intent(self) -> Intent | None:
        return read_model(self._intent_path, Intent)

    def write_inodes(self, inodes: list[int]) -> None:
        """Store each step's staged inode number, from which recovery detects a completed swap."""
        write_model(self._inodes_path, _Inodes(inodes))

    def read_inodes(self) -> list[int] | None:
        stored = read_model(self._inodes_path, _Inodes)
        return None if stored is None else stored.root

    def clear_inodes(self) -> None:
        self._inodes_path.unlink(missing_ok=True)
        sync_directory(self.directory)

    def close(self) -> None:
        self._inodes_path.unlink(missing_ok=True)
        self._intent_path.unlink(missing_ok=True)


def list_open_transactions(directory: Path) -> list[str]:
    """Return the ids of the tasks that have a journal, and delete leftover temporary files."""
    for temporary_path in directory.glob(".*"):
        temporary_path.unlink()
    return [file.stem for file in directory.glob("*.json")]
