"""The model of a directory or a view, as one-line files. It shares no code with the box."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

type Files = dict[str, str]


class Change(NamedTuple):
    before: str | None
    after: str | None


type Changes = Mapping[str, Change]

SHARED_PATHS = tuple(
    f"{directory}{number}" for directory in ("", "a/", "a/b/") for number in range(8)
)
"""The paths that both the tasks and the user write to."""
# Every directory has a file that is never removed, so an empty directory is always a leak.
INITIAL_FILES = dict.fromkeys([*SHARED_PATHS[::2], "a/b/permanent"], "first")
DIGEST_COMMAND = "grep -r '' | sort | sha256sum"


def compute_digest(files: Files) -> str:
    """Return the output of `DIGEST_COMMAND` in a directory that contains `files`."""
    lines = sorted(f"{path}:{text}\n" for path, text in files.items())
    return f"{hashlib.sha256(''.join(lines).encode()).hexdigest()}  -"


def diff_files(old: Files, new: Files) -> Changes:
    pairs = ((path, Change(old.get(path), new.get(path))) for path in sorted({*old, *new}))
    return {path: change for path, change in pairs if change.before != change.after}


def invert_changes(changes: Changes) -> Changes:
    return {path: Change(change.after, change.before) for path, change in changes.items()}


def find_conflicts(files: Files, changes: Changes) -> list[str]:
    return sorted(path for path, change in changes.items() if files.get(path) != change.before)


def apply_layers(files: Files, layers: Iterable[Changes]) -> Files:
    merged = files | {path: change.after for layer in layers for path, change in layer.items()}
    return {path: text for path, text in merged.items() if text is not None}


def write_files(directory: Path, files: Files) -> None:
    for path, text in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(f"{text}\n")


def read_files(directory: Path) -> Files:
    files = {}
    for parent, directories, names in os.walk(directory):
        current = Path(parent)
        if not (directories or names):
            files[f"{current.relative_to(directory)}/"] = "an empty directory"
        for name in names:
            text = (current / name).read_text()
            files[str((current / name).relative_to(directory))] = (
                text[:-1] if text[-1:] == "\n" else "truncated"
            )
    return files
