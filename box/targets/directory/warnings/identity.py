"""Detecting that the owner replaced a task's directory with another one of the same name."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from pydantic import RootModel

from box.errors import BoxError
from box.linux.fs.handles import DirectoryId
from box.linux.fs.tree import open_directory
from box.models.changes import ChangeWarning
from box.store.files import read_model, serialize_model
from box.store.layout import TaskPaths
from box.targets.directory.roots import RootMap

_FILE_NAME = "roots.json"


class _RootIds(RootModel[dict[str, DirectoryId]]):
    pass


def read_root_ids(roots: Mapping[str, str]) -> dict[str, DirectoryId]:
    """Return each directory's identity, by its prefix in the change list."""
    root_ids = {}
    for prefix, path in RootMap(roots).by_prefix.items():
        # Copying and Keep report a directory that cannot be opened, with the cause.
        with suppress(OSError), open_directory(path) as fd:
            root_ids[prefix] = DirectoryId.from_fd(fd)
    return root_ids


def save_root_ids(paths: TaskPaths, root_ids: dict[str, DirectoryId]) -> None:
    """Store the identities beside the task's copy, from where sealing takes them."""
    (paths.base / _FILE_NAME).write_bytes(serialize_model(_RootIds(root_ids)))


def load_root_ids(paths: TaskPaths) -> dict[str, DirectoryId]:
    # Like the copy, the file is not synced. A task that a power cut ends cannot be kept.
    with suppress(BoxError):
        if stored := read_model(paths.base / _FILE_NAME, _RootIds):
            return stored.root
    return {}


def find_replaced_roots(
    roots: Mapping[str, str], expected: Mapping[str, DirectoryId]
) -> Iterator[ChangeWarning]:
    root_paths = RootMap(roots).by_prefix
    for prefix, actual in read_root_ids(roots).items():
        if expected.get(prefix, actual) != actual:
            reason = (
                f"{root_paths[prefix]} was replaced by another folder of the same name after "
                "the task started. Keep would write to the new folder."
            )
            yield ChangeWarning(path=prefix or "./", kind="replaced_folder", reason=reason)
