"""Converting a finished task's raw layer into a durable manifest, `upper/` and `base/`.

The result is built in a temporary directory and renamed, so after a crash at any point
`seal_layer` can run again.
"""

import os
from collections.abc import Callable
from pathlib import Path

from box.changes.attributes import resolve_attributes
from box.changes.databases import drop_database_reads
from box.changes.filtering import filter_changes
from box.changes.inheritance import inherit_unit_files
from box.changes.layer import LayerWriter, get_whiteout_paths
from box.changes.manifest import MANIFEST_VERSION, Manifest, read_manifest
from box.changes.moves import pair_moves
from box.changes.policy import SealPolicy
from box.changes.scan import ScanResult, scan_layer
from box.changes.stack import Node
from box.linux.fs.durability import sync_directory, sync_paths
from box.models.changes import Skipped
from box.store.files import serialize_model
from box.store.layout import TaskPaths

type Discard = Callable[[Path], None]


def seal_layer(
    paths: TaskPaths, lowers: list[Path], policy: SealPolicy, discard: Discard
) -> Manifest:
    """Seal the layer at `paths`. `lowers` are the task's starting layers, topmost first."""
    temporary_path, sealed_path = paths.sealing, paths.sealed
    manifest = None
    if not sealed_path.exists():
        if paths.manifest.exists():
            return read_manifest(paths)
        if not (paths.upper.exists() and os.listdir(paths.upper)):
            _seal_empty_layer(paths, discard)
            return Manifest()
        discard(temporary_path)
        manifest = _build_sealed_layer(
            TaskPaths(temporary_path),
            Node.from_layers([paths.upper]),
            Node.from_layers(lowers),
            policy,
        )
        temporary_path.rename(sealed_path)
        sync_directory(paths.directory)
    for target in (paths.upper, paths.base, paths.manifest):
        if (sealed_path / target.name).exists():
            discard(target)
            (sealed_path / target.name).rename(target)
    sealed_path.rmdir()
    sync_paths([], [str(paths.directory), str(paths.directory.parent)])
    return manifest or read_manifest(paths)


def _seal_empty_layer(paths: TaskPaths, discard: Discard) -> None:
    discard(paths.base)
    if os.path.lexists(paths.upper):
        discard(paths.upper)
        paths.upper.mkdir(0o700)


def _build_sealed_layer(
    output: TaskPaths, raw_layer: Node, start: Node, policy: SealPolicy
) -> Manifest:
    scan = scan_layer(raw_layer, start, policy)
    drop_database_reads(scan.changes, start)
    pair_moves(scan.changes)
    if policy.started_ns is not None:
        resolve_attributes(scan, start, policy.started_ns)
    filter_changes(scan, start, policy)
    manifest = Manifest.model_construct(
        version=MANIFEST_VERSION,
        skipped_content=sorted(scan.skipped_content),
        changes=[scan.changes[path].change for path in sorted(scan.changes)],
        skipped=[
            Skipped(path=path, reason=reason) for path, reason in sorted(scan.skipped.items())
        ],
    )
    output.directory.mkdir(0o700)
    upper = LayerWriter(output.upper, policy.layer_uid, scan.directory_modes)
    base = LayerWriter(output.base)
    _write_versions(scan, raw_layer, upper, base, policy.layer_uid)
    if policy.layer_uid is not None:
        for path in get_whiteout_paths(manifest.changes):
            upper.add_whiteout(path)
        inherit_unit_files(scan.changes, start, upper, policy.layer_uid)
    manifest = policy.annotate_manifest(manifest, output)
    output.manifest.touch(0o600)
    output.manifest.write_bytes(serialize_model(manifest))
    files = [*upper.files, *base.files, str(output.manifest)]
    sync_paths(files, [*upper.directories, *base.directories, str(output.directory)])
    return manifest


def _write_versions(
    scan: ScanResult, raw_layer: Node, upper: LayerWriter, base: LayerWriter, layer_uid: int | None
) -> None:
    for path, item in scan.changes.items():
        old, new = item.change.before, item.change.after
        if item.change.is_directory:
            if new:
                upper.add_directory(path)
            continue
        if old and item.before:
            base.add_file(path, item.before.backing_path, is_link=old.kind == "link")
        if new and item.after:
            # chown on a shared inode would modify the workspace's base.
            is_in_raw_layer = item.after.layers == raw_layer.layers
            share = is_in_raw_layer or layer_uid in (None, item.after.status.st_uid)
            upper.add_file(path, item.after.backing_path, is_link=new.kind == "link", share=share)
