"""`timemachine/<task>/`: the originals that Keep replaced, and the record for Undo Keep."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from box.changes.layer import LayerWriter
from box.changes.manifest import Change, RepositoryState
from box.linux.fs.durability import sync_directory, sync_paths
from box.linux.fs.metadata import Metadata
from box.models.base import Model
from box.store.files import read_model, serialize_model
from box.store.trash import purge_paths


class KeptRecord(Model):
    paths: list[str] = []
    """The path of every kept change."""
    unneeded: list[str] = []
    """The subset of `paths` that Keep did not apply: directories and git objects that already
    existed, or could not be removed."""
    saved: dict[str, Metadata] = {}
    hardlinks: dict[str, str] = {}
    """The file handle of each displaced file that had more than one hard link."""
    repositories: dict[str, RepositoryState] = {}
    """The state of each git directory at the first Keep that changed it."""


@dataclass(frozen=True)
class UndoStore:
    directory: Path

    @property
    def files(self) -> Path:
        return self.directory / "files"

    @property
    def rescued(self) -> Path:
        """Files that the owner wrote during a transaction. They are never deleted."""
        return self.directory / "rescued"

    @property
    def _record_path(self) -> Path:
        return self.directory / "kept.json"

    @property
    def _pending_record_path(self) -> Path:
        return self.directory / "kept.next.json"

    def read_record(self) -> KeptRecord:
        return read_model(self._record_path, KeptRecord) or KeptRecord()

    def prepare_record(
        self, record: KeptRecord, base: Path, changes: Sequence[Change]
    ) -> Callable[[], None]:
        """Save the originals of `changes`, and `record`, which takes effect on commit.

        Return a function that syncs them.
        """
        self.directory.mkdir(0o700, exist_ok=True)
        writer = LayerWriter(self.files)
        for change in changes:
            if change.before and not change.is_directory:
                # check_conflicts has verified that the starting copy equals the real file.
                is_link = change.before.kind == "link"
                writer.add_file(change.path, f"{base}/{change.path}", is_link=is_link)
        self._pending_record_path.touch(0o600)
        self._pending_record_path.write_bytes(serialize_model(record) if record.paths else b"")
        directories = [*writer.directories, str(self.directory), str(self.directory.parent)]
        return partial(sync_paths, [*writer.files, str(self._pending_record_path)], directories)

    def resolve_transaction(self, *, committed: bool) -> None:
        if not self.directory.exists():
            return
        if committed and self._pending_record_path.exists():
            if self._pending_record_path.stat().st_size:
                self._pending_record_path.replace(self._record_path)
            else:
                self._record_path.unlink(missing_ok=True)
        self._pending_record_path.unlink(missing_ok=True)
        sync_directory(self.directory)
        if not self._record_path.exists():
            purge_paths([self.files])
            with suppress(OSError):
                self.directory.rmdir()
