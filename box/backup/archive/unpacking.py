"""Extracting an untrusted archive into an empty directory, never outside it. Blocks."""

import errno
import os
import stat
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from box.backup.archive import pax
from box.backup.archive.reader import ChunkReader
from box.backup.contents import is_user_data_path
from box.backup.validate import build_bad_backup_error, is_safe_relative_path, sanitize_metadata
from box.linux.fs.metadata import Metadata, drop_acls
from box.linux.fs.tree import (
    DIRECTORY_FLAGS,
    NEW_FILE_FLAGS,
    Tree,
    closing_fd,
    is_missing_error,
    split_path,
)

_SPECIAL_FILE_TYPES = {pax.WHITEOUT: stat.S_IFCHR, pax.FIFO: stat.S_IFIFO}


class _OpenDirectory(NamedTuple):
    path: str
    fd: int
    metadata: Metadata | None


def unpack_archive(
    archive: ChunkReader, directory: Path, is_allowed: Callable[[str], bool]
) -> None:
    """Extract `archive`. An entry's parent must be an extracted directory that is still open."""
    stack = [_OpenDirectory("", os.open(directory, DIRECTORY_FLAGS), None)]
    try:
        drop_acls(stack[0].fd)
        with Tree({"": directory}) as tree:
            while member := pax.read_header(archive):
                _validate_member(member, is_allowed)
                while len(stack) > 1 and not member.path.startswith(stack[-1].path):
                    _close_directory(stack.pop())
                _extract_member(
                    replace(member, metadata=sanitize_metadata(member)), stack, archive, tree
                )
        while stack:
            _close_directory(stack.pop())
    except (ValueError, OverflowError) as error:
        raise build_bad_backup_error(error) from error
    finally:
        for unclosed in stack:
            os.close(unclosed.fd)
    archive.read(len(pax.END_OF_ARCHIVE) // 2)
    if not archive.at_eof():
        raise build_bad_backup_error("there is data after its last entry")


def _validate_member(member: pax.Member, is_allowed: Callable[[str], bool]) -> None:
    paths = [member.path, member.target] if member.kind == pax.HARDLINK else [member.path]
    for path in paths:
        if not (is_safe_relative_path(path) and is_allowed(path)):
            raise build_bad_backup_error(f"{path!r} is outside the box's state")
        if member.kind not in (pax.FILE, pax.DIRECTORY) and not is_user_data_path(path):
            raise build_bad_backup_error(f"{path!r} is a link or a special file outside user data")


def _extract_member(
    member: pax.Member, stack: list[_OpenDirectory], archive: ChunkReader, tree: Tree
) -> None:
    (parent, name), fd = split_path(member.path), stack[-1].fd
    if parent != stack[-1].path:
        raise build_bad_backup_error(f"the parent of {member.path!r} is a symlink or is missing")
    try:
        if member.kind == pax.DIRECTORY:
            os.mkdir(name, 0o700, dir_fd=fd)
            child_fd = os.open(name, DIRECTORY_FLAGS, dir_fd=fd)
            stack.append(_OpenDirectory(f"{member.path}/", child_fd, member.metadata))
        elif member.kind == pax.FILE:
            _extract_file(member, fd, name, archive)
        elif member.kind == pax.HARDLINK:
            target_parent_fd, target_name = tree.resolve_parent(member.target)
            os.link(
                target_name, name, src_dir_fd=target_parent_fd, dst_dir_fd=fd, follow_symlinks=False
            )
        else:
            _extract_special_file(member, fd, name)
    except OSError as error:
        if error.errno == errno.EEXIST:
            raise build_bad_backup_error(f"the entry {member.path!r} is duplicated") from error
        if is_missing_error(error):
            message = f"the hard link target {member.target!r} is missing or below a symlink"
            raise build_bad_backup_error(message) from error
        raise OSError(error.errno, error.strerror, member.path) from error
    except RecursionError:
        raise build_bad_backup_error(
            f"the hard link target of {member.path!r} is too deep"
        ) from None


def _extract_file(member: pax.Member, parent_fd: int, name: str, archive: ChunkReader) -> None:
    with closing_fd(os.open(name, NEW_FILE_FLAGS, 0o600, dir_fd=parent_fd)) as fd:
        for offset, length in member.extents:
            for part in archive.iter_bytes(length):
                while part:
                    written = os.pwrite(fd, part, offset)
                    offset, part = offset + written, part[written:]
        if member.stored_size != member.size:
            os.ftruncate(fd, member.size)
        member.metadata.apply_to_fd(fd)
    archive.read(len(pax.get_padding(member.stored_size)))


def _extract_special_file(member: pax.Member, parent_fd: int, name: str) -> None:
    if member.kind == pax.SYMLINK:
        os.symlink(member.target, name, dir_fd=parent_fd)
    elif member.kind in _SPECIAL_FILE_TYPES:
        # The device number is always 0, so that an archive cannot create a real device.
        os.mknod(name, _SPECIAL_FILE_TYPES[member.kind], 0, dir_fd=parent_fd)
    else:
        raise build_bad_backup_error(f"{member.path!r} has the unknown type {member.kind!r}")
    member.metadata.apply_to_name(name, parent_fd)
    if member.kind != pax.SYMLINK:
        os.chmod(name, member.metadata.mode, dir_fd=parent_fd)


def _close_directory(directory: _OpenDirectory) -> None:
    """Apply the metadata last, so that no child inherits the default ACL or changes the mtime."""
    with closing_fd(directory.fd):
        try:
            if directory.metadata:
                directory.metadata.apply_to_fd(directory.fd)
        except OSError as error:
            raise OSError(error.errno, error.strerror, directory.path) from error
