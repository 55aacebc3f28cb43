"""Mounts a task's overlay: a writable upper layer over id-mapped lower layers."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from box.linux.fs import btrfs
from box.linux.idmap import create_idmap_namespace
from box.linux.mounts import bind_idmapped, mount_overlay, unmount
from box.store.layout import LAYER_SUFFIX, TaskPaths


@dataclass(frozen=True)
class LowerLayers:
    """Lower layers below `parent`, topmost first, that share one uid map and one gid map."""

    parent: Path
    layers: Sequence[str]
    uids: Mapping[int, int]
    gids: Mapping[int, int]


def mount_task_overlay(paths: TaskPaths, uid: int, sources: Sequence[LowerLayers]) -> None:
    paths.directory.mkdir(exist_ok=True)
    paths.directory.chmod(0o711)
    for directory in (paths.root, paths.work, paths.home, paths.tmp):
        directory.mkdir(0o700)
    upper, work = _create_upper_layer(paths)
    for directory in (upper, paths.home, paths.tmp):
        os.chown(directory, uid, uid)
    lowers = []
    # overlayfs keeps private clones of the bind mounts, so they can be unmounted immediately.
    with ExitStack() as binds:
        for index, source in enumerate(sources):
            mount_point = paths.work / str(index)
            mount_point.mkdir(0o700)
            with create_idmap_namespace(source.uids, source.gids) as namespace_fd:
                bind_idmapped(source.parent, mount_point, namespace_fd)
            binds.callback(unmount, mount_point)
            lowers += [f"{mount_point}/{layer}" for layer in source.layers]
        mount_overlay(paths.root, lowers, (upper, work))


def _create_upper_layer(paths: TaskPaths) -> tuple[Path, Path]:
    """Create and return the overlay's upper and work directories.

    Over a btrfs snapshot they are created inside it, and `paths.upper` is a symlink. Inode numbers
    are unique only within a subvolume and overlayfs passes them through, so with two subvolumes
    `grep -r`, `du` and `cmp` would treat distinct entries as one.
    """
    if not (paths.snapshot.exists() and btrfs.is_subvolume(paths.snapshot)):
        paths.upper.mkdir(0o700)
        return paths.upper, paths.work
    layer = TaskPaths(paths.snapshot / f"{paths.directory.name}{LAYER_SUFFIX}")
    for directory in (layer.directory, layer.upper, layer.work):
        directory.mkdir(0o700)
    paths.upper.symlink_to(layer.upper.relative_to(paths.directory))
    return layer.upper, layer.work
