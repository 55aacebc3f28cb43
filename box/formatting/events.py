"""One-sentence descriptions of log events."""

from collections import defaultdict
from typing import Any

from box.formatting import format_count, format_dollars

_MAX_LENGTH = 600
_VARIANT_KEYS = {"task.state": "state", "keep": "result", "approval.answered": "approved"}
_VARIANT_KEYS |= {"app.switched": "enabled", "network.switched": "open"}
_TEMPLATES = {
    "task.created": "Created",
    "task.state queued": "Queued",
    "task.state running": "Running",
    "task.state waiting": "Waiting for an answer",
    "task.state done": "Done",
    "task.state failed": "Failed: {error}",
    "task.state undone": "Undone",
    "task.step": "{text}",
    "tool.call": "Called {tool}",
    "tool.result": "{summary}",
    "tool.reversed": "{summary}",
    "approval.asked": "Asked: {question}",
    "approval.answered True": "Approved",
    "approval.answered False": "Denied",
    "cost": "Spent {cost} on a model call",
    "net.allowed": "Connected to {host}",
    "net.blocked": "Blocked {host}: {reason}",
    "keep pending": "Left {files} to review",
    "keep kept": "Kept changes to {files}",
    "keep reverted": "Took changes to {files} back out",
    "keep conflict": "Changed nothing, because of a conflict in {files}",
    "keep.rescued": "Saved copies of {files} that were edited meanwhile",
    "pairing.started": "Made a pairing code",
    "device.paired": "Paired {name}",
    "device.revoked": "Revoked {name}",
    "vault.set": "Saved the key {name}",
    "vault.removed": "Removed the key {name}",
    "settings.changed": "Changed settings: {keys}",
    "owner.changed": "Made {user} the owner",
    "tls.changed": "Changed the certificate",
    "webhook.changed": "Changed where notifications go",
    "network.switched True": "Let phones on the network connect",
    "network.switched False": "Shut the network out",
    "update.asked": "Updates: {action}",
    "update.available": "{message}",
    "update.ready": "GurtOS {version} waits for a restart",
    "update.ended": "{message}",
    "backup.started": "Started a backup, which holds the keys",
    "backup.restored": "Restored a backup of {box}",
    "reset.asked": "Asked for a factory reset",
    "reset.failed": "The reset could not begin: {error}",
    "setup.finished": "Finished setup",
    "app.switched True": "Turned on the app {app}",
    "app.switched False": "Turned off the app {app}",
}


def format_event(event: dict[str, Any]) -> str:
    event_type = event["type"]
    template = _TEMPLATES.get(
        f"{event_type} {event.get(_VARIANT_KEYS[event_type])}"
        if event_type in _VARIANT_KEYS
        else event_type
    )
    files = event.get("changes") or event.get("conflicts") or event.get("files") or []
    formatted_values = {
        "cost": format_dollars(event.get("costCents", 0)),
        "files": format_count(len(files), "file"),
        "keys": ", ".join(event.get("keys", [])),
    }
    text: str = (
        template.format_map(defaultdict(str, event | formatted_values)) if template else event_type
    )
    return text if len(text) <= _MAX_LENGTH else text[:_MAX_LENGTH] + "…"
