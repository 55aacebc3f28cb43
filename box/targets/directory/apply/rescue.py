"""Preserving an entry that the owner wrote to during its swap."""

import errno
import os
import stat
import time
from pathlib import Path

from box.linux.fs.content import has_writer
from box.linux.fs.copying import copy_file, copy_special_file, copy_tree, walk_tree
from box.linux.fs.tree import FILE_FLAGS, Tree, closing_fd, open_directory
from box.linux.syscalls import syncfs
from box.store.trash import purge_paths

_WRITER_TIMEOUT_SECONDS = 5


def rescue_entry(stage_fd: int, name: str, target: Path) -> None:
    """Move `name` to `target`. Across filesystems it is copied, and stays in `stage_fd`."""
    target.parent.mkdir(0o700, parents=True, exist_ok=True)
    purge_paths([target])
    try:
        # A rename keeps the inode, so writes through an open descriptor still reach `target`.
        os.rename(name, target, src_dir_fd=stage_fd)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _copy_entry(stage_fd, name, target)
    with open_directory(target.parent) as fd:
        syncfs(fd)


def _copy_entry(stage_fd: int, name: str, target: Path) -> None:
    mode = os.lstat(name, dir_fd=stage_fd).st_mode
    if stat.S_ISDIR(mode):
        source = Path(os.readlink(f"/proc/self/fd/{stage_fd}"), name)
        with Tree({"": source}) as tree:
            listings = list(walk_tree(tree))
        copy_tree(source, target, listings, clone=True)
    elif stat.S_ISREG(mode):
        with closing_fd(os.open(name, FILE_FLAGS, dir_fd=stage_fd)) as fd:
            deadline = time.monotonic() + _WRITER_TIMEOUT_SECONDS
            while has_writer(fd):
                if time.monotonic() > deadline:
                    raise OSError(
                        errno.EBUSY, "A program still has it open for writing", target.name
                    )
                time.sleep(0.005)
            copy_file(fd, None, str(target))
    else:
        copy_special_file(name, stage_fd, str(target), None)
