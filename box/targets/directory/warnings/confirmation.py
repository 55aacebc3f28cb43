"""The warnings of a folder task's diff, and which of them a Keep must have confirmed."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from box.changes.manifest import MANIFEST_VERSION, Change, Manifest, get_move_sources
from box.errors import Conflict
from box.linux.accounts import Account
from box.linux.fs.tree import Tree
from box.models.changes import ChangeWarning
from box.store.layout import TaskPaths
from box.targets.directory.apply.repositories import find_repositories
from box.targets.directory.roots import RootMap
from box.targets.directory.warnings.autorun import AutorunScanner
from box.targets.directory.warnings.identity import find_replaced_roots
from box.targets.directory.warnings.symlinks import SymlinkScanner

_MAX_PATHS_IN_MESSAGE = 3


class ConfirmationRequiredError(Conflict):
    def __init__(self, warnings: Sequence[ChangeWarning]) -> None:
        sentences = [
            f"{warning.path}: {warning.reason}" for warning in warnings[:_MAX_PATHS_IN_MESSAGE]
        ]
        if hidden_count := len(warnings) - len(sentences):
            sentences.append(f"The diff lists {hidden_count} more.")
        message = (
            f"Nothing was changed, because these warnings need confirmation. {' '.join(sentences)}"
        )
        super().__init__("confirmation_required", message, warnings=list(warnings))


def scan_for_warnings(
    manifest: Manifest,
    *,
    start: Tree,
    layer: Path,
    roots: Mapping[str, str],
    git_directories: Collection[str],
    owner: Account,
) -> list[ChangeWarning]:
    """Return the warnings that follow from the change list, sorted by path."""
    root_map, changes = RootMap(roots), manifest.changes
    by_path = {change.path: change for change in changes}
    with Tree({"": layer}) as result:
        warnings = [
            *_find_skipped_content(manifest),
            *AutorunScanner(start, result, root_map, git_directories, changes).find_warnings(),
            *SymlinkScanner(start, result, root_map, by_path, owner).find_warnings(),
        ]
    return sorted(warnings, key=lambda warning: warning.path)


def get_warnings(
    manifest: Manifest, paths: TaskPaths, roots: Mapping[str, str], owner: Account | None
) -> list[ChangeWarning]:
    """Return every warning that holds now. Blocks."""
    if not manifest.changes:
        return []
    warnings = manifest.warnings
    if manifest.version < MANIFEST_VERSION and owner:
        # It was sealed without warnings, and only the changed files of its starting copy are left.
        with Tree({"": paths.base}) as start:
            directories = find_repositories(start, {change.path for change in manifest.changes})
            warnings = scan_for_warnings(
                manifest,
                start=start,
                layer=paths.upper,
                roots=roots,
                git_directories=directories,
                owner=owner,
            )
    return [*find_replaced_roots(roots, manifest.root_ids), *warnings]


def require_confirmation(warnings: Sequence[ChangeWarning], selected: Sequence[Change]) -> None:
    """Raise ConfirmationRequiredError if any of `warnings` covers the changes in `selected`."""
    if not warnings:
        return
    paths = {change.path for change in selected}
    is_destructive = _is_destructive(selected)

    def covers_selection(warning: ChangeWarning) -> bool:
        if warning.kind == "skipped_content":
            return is_destructive
        if warning.kind == "replaced_folder":
            return any(path.startswith(warning.path.removeprefix("./")) for path in paths)
        return warning.path in paths

    if covering := list(filter(covers_selection, warnings)):
        raise ConfirmationRequiredError(covering)


def _find_skipped_content(manifest: Manifest) -> Iterator[ChangeWarning]:
    if manifest.skipped_content and _is_destructive(manifest.changes):
        causes = {entry.path: entry.reason for entry in manifest.skipped}
        for path in manifest.skipped_content:
            reason = (
                "Keep skips this new content but deletes or overwrites other files, which it may "
                f"have been meant to replace. {causes[path]}."
            )
            yield ChangeWarning(path=path, kind="skipped_content", reason=reason)


def _is_destructive(changes: Sequence[Change]) -> bool:
    """Return True if applying `changes` removes any file's content from the directories."""
    moved = set(get_move_sources(changes).values())
    return any(
        change.before and not change.before.has_same_content(change.after)
        for change in changes
        if not change.is_directory and change.path not in moved
    )
