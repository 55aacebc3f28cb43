"""What a restore erases, and the warning that every interface shows."""

import asyncio

from box.store.layout import Home
from box.tasks.tables import TaskTable
from box.vault.file import Vault

_ALWAYS_REPLACED = (
    "The backup's log, settings, paired devices, webhook, apps and their data, update feed, "
    "identity and certificate replace this box's."
)


async def list_erased_data(home: Home, tasks: TaskTable, vault: Vault) -> list[str]:
    """Return the kinds of data that this box has and that need `replace` to be erased."""
    # A workspace's files are in the layers of its tasks, and an upload is a task.
    layers = await tasks.find_records({"on_folders": [False], "changed": [True]})
    has_base_files = await asyncio.to_thread(lambda: any(home.workspaces.glob("*/*")))
    has_data = {
        "tasks": await tasks.find_records({}, limit=1),
        "changes that await review": await tasks.find_records(
            {"review": ["pending"], "changed": [True]}, limit=1
        ),
        "uploaded files": any(task.worker == "upload" for task in layers),
        "workspace files": has_base_files or any(task.worker != "upload" for task in layers),
        "keys": await asyncio.to_thread(vault.read),
    }
    return [kind for kind, is_present in has_data.items() if is_present]


def format_restore_warning(erased: list[str]) -> str:
    if not erased:
        return _ALWAYS_REPLACED
    kinds = " and ".join(filter(None, [", ".join(erased[:-1]), erased[-1]]))
    undo_note = " Its tasks can no longer be undone." if "tasks" in erased else ""
    return f"Restoring erases this box's {kinds}.{undo_note} {_ALWAYS_REPLACED}"
