"""Resolves command-line arguments to task ids, directories and changed paths."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from box.cli.command import CommandContext, declare_argument
from box.cli.exits import UsageError
from box.client import Remote, models
from box.errors import NotFound

_MAX_LISTED = 10


def list_tasks(context: CommandContext, **query: object) -> list[dict[str, Any]]:
    """Return tasks as plain JSON, which avoids the time that importing the models takes."""
    return list(context.client.call("GET", "/api/tasks", **query))


def _complete_tasks(context: CommandContext, arguments: object) -> dict[str, str]:
    return {task["id"]: task["title"] for task in list_tasks(context, limit=100)}


TASK_ARGUMENT = declare_argument(
    "task", metavar="ID", help="the task's id, or a prefix of it", completer=_complete_tasks
)
OPTIONAL_TASK_ARGUMENT = TASK_ARGUMENT._replace(
    options={"metavar": "ID", "nargs": "?", "help": "the task; default: the newest"}
)


def resolve_task_id(context: CommandContext, text: str | None) -> str:
    """Return the id that starts with `text`, or the newest task's id if `text` is None."""
    if text is None:
        if newest := list_tasks(context, limit=1):
            return str(newest[0]["id"])
        raise NotFound("no_such_task", "There are no tasks yet. `box run` starts one.")
    prefix = text.strip().lower()
    is_valid_prefix = re.fullmatch("[a-z0-9]{1,10}", prefix)
    tasks = list_tasks(context, prefix=prefix, limit=_MAX_LISTED + 1) if is_valid_prefix else []
    return select_unique_id(
        "task", text, {task["id"]: task["title"] for task in tasks}, "box tasks"
    )


def matches_prefix(identifier: str, text: str) -> bool:
    return bool(text.strip()) and identifier.lower().startswith(text.strip().lower())


def select_unique_id(noun: str, text: str, candidates: Mapping[str, str], list_command: str) -> str:
    """Return the only key of `candidates` ({id: description}), or raise `NotFound`."""
    if len(candidates) == 1:
        return next(iter(candidates))
    if not candidates:
        message = f"No {noun} matches {text!r}. `{list_command}` lists them."
        raise NotFound(f"no_such_{noun.split()[-1]}", message)
    lines = [
        f"  {item}  {' '.join(description.split())[:70]}"
        for item, description in candidates.items()
    ]
    lines[_MAX_LISTED:] = ["  and more"] if lines[_MAX_LISTED:] else []
    heading = f"More than one {noun} matches {text!r}. Type a longer prefix of its id:"
    raise NotFound("ambiguous_id", "\n".join([heading, *lines]), candidates=list(candidates))


def resolve_directory(context: CommandContext, text: str) -> str:
    """Anchor `text` at the current directory. The service resolves `~`, links and `..`."""
    if not text:
        raise UsageError("FOLDER is empty. Use . for the current directory.")
    if text.startswith(("/", "~")):
        return text
    if isinstance(context.client.endpoint, Remote):
        raise UsageError(
            f"{text!r} must be a folder on {context.client.endpoint}. Give its full path there."
        )
    return os.path.join(os.getcwd(), text)


def complete_changed_paths(context: CommandContext, arguments: Any) -> dict[str, str]:
    diff = context.client.diff(resolve_task_id(context, arguments.task), patch=False, limit=0)
    return {change.path: change.change for change in diff.changes}


def resolve_change_paths(context: CommandContext, task_id: str, paths: Sequence[str]) -> list[str]:
    """Return `paths` as the diff lists them. The root of a single-root task becomes "".

    Each may be absolute, relative to the current directory, or copied from the diff.
    """
    if not paths:
        return []
    is_local = not isinstance(context.client.endpoint, Remote)
    roots = (context.client.task(task_id).roots or {}) if is_local else {}
    changes = context.client.diff(task_id, patch=False, limit=0).changes
    return [_resolve_change_path(item, roots, changes) for item in paths]


def _resolve_change_path(
    text: str, roots: Mapping[str, str], changes: Sequence[models.changes.PathChange]
) -> str:
    resolved = _relativize_to_roots(text, roots) if text else None
    if resolved == "":
        return resolved
    # Inside a task root, `./a` is always relative to the current directory.
    is_anchored = resolved is not None and text.split("/")[0] in (".", "..")
    for path in (resolved, None if is_anchored else os.path.normpath(text)):
        if path and any(f"{change.path}/".startswith(f"{path}/") for change in changes):
            return path
    raise NotFound("no_such_change", f"The task did not change {text!r}. `box diff` lists all.")


def _relativize_to_roots(text: str, roots: Mapping[str, str]) -> str | None:
    absolute_path = os.path.join(os.getcwd(), os.path.expanduser(text))
    parent, name = os.path.split(absolute_path)
    # Try a symbolic link itself before its target, since the task may have changed the link.
    for real_path in (
        os.path.join(os.path.realpath(parent), name),
        os.path.realpath(absolute_path),
    ):
        for label, root in roots.items():
            relative_path = os.path.relpath(real_path, root)
            if relative_path.split("/")[0] != "..":
                path = (
                    os.path.normpath(f"{label}/{relative_path}")
                    if len(roots) > 1
                    else relative_path
                )
                return "" if path == "." else path
    return None
