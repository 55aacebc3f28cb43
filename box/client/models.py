"""Lazy re-exports of `box.models`: importing pydantic takes longer than most requests."""

lazy from box.models import (
    access,
    apps,
    backup,
    base,
    changes,
    disk,
    events,
    files,
    network,
    settings,
    setup,
    tasks,
    update,
    vault,
    webhook,
    workspaces,
)

__all__ = [
    "access",
    "apps",
    "backup",
    "base",
    "changes",
    "disk",
    "events",
    "files",
    "network",
    "settings",
    "setup",
    "tasks",
    "update",
    "vault",
    "webhook",
    "workspaces",
]
