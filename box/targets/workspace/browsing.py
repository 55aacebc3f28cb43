"""Reading a view's files for the API, without following links."""

import asyncio
import os
import stat
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal

from box.errors import Invalid, NotFound
from box.linux.fs.tree import FILE_FLAGS, Tree, closing_fd, suppress_missing
from box.linux.processes import SYSTEM_PATH, find_program
from box.models.workspaces import FileEntry

_KINDS: dict[int, Literal["file", "folder", "link"]] = {
    stat.S_IFREG: "file",
    stat.S_IFDIR: "folder",
    stat.S_IFLNK: "link",
}


def list_directory(view: Path, path: str) -> list[FileEntry]:
    with closing_fd(open_view_directory(view, path)) as fd, os.scandir(fd) as entries:
        statuses = [(entry.name, entry.stat(follow_symlinks=False)) for entry in entries]
    return [
        FileEntry(name=name, kind=kind, size=status.st_size, modified_at=status.st_mtime)
        for name, status in sorted(statuses)
        if (kind := _KINDS.get(stat.S_IFMT(status.st_mode)))
    ]


def open_view_directory(view: Path, path: str) -> int:
    with Tree({"": view}) as tree, suppress_missing():
        return os.dup(tree.get_directory_fd(f"{path}/" if path else ""))
    raise NotFound("no_such_folder", f"The workspace has no folder {path!r}.")


def open_file(view: Path, path: str) -> BinaryIO:
    with Tree({"": view}) as tree, suppress_missing():
        parent, name = tree.resolve_parent(path)
        if not stat.S_ISREG(os.lstat(name or ".", dir_fd=parent).st_mode):
            raise Invalid("not_a_file", f"{path!r} is a folder or a link. Ask for an archive.")
        return os.fdopen(os.open(name, FILE_FLAGS, dir_fd=parent), "rb")
    raise NotFound("no_such_file", f"The workspace has no file {path!r}.")


async def stream_archive(directory_fd: int) -> AsyncGenerator[bytes]:
    """Stream the directory as a `.tar.gz`, which unlike zip stores any name, and symlinks."""
    tar = await asyncio.create_subprocess_exec(
        find_program("tar"),
        *("--create", "--use-compress-program=gzip -1", "--owner=0", "--group=0", "--sort=name"),
        *("--hard-dereference", "--mode=ug-s", f"--directory=/proc/self/fd/{directory_fd}", "."),
        stdout=asyncio.subprocess.PIPE,
        env={"PATH": SYSTEM_PATH},
        pass_fds=[directory_fd],
    )
    assert tar.stdout
    try:
        while chunk := await tar.stdout.read(1 << 18):
            yield chunk
        if await tar.wait():
            raise OSError(f"Cannot archive the workspace: tar exited with {tar.returncode}")
    finally:
        with suppress(ProcessLookupError):
            tar.kill()
        await tar.communicate()
