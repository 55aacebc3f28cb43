"""File uploads and downloads, with progress."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from box import formatting
from box.cli import terminal
from box.cli.command import CommandContext, declare_argument
from box.cli.exits import UsageError
from box.cli.text import Line, dim, green, yellow
from box.client.transport import CHUNK_SIZE, Exchange

OUTPUT_OPTION = declare_argument(
    "-o",
    "--output",
    metavar="FILE",
    help="a new file, a directory, or - for standard output; default: the current directory",
)


class TransferProgress:
    def __init__(self, label: str, total_bytes: int | None) -> None:
        self._label = label
        self._total_bytes = total_bytes
        self.transferred_bytes = 0

    def format_line(self) -> Line:
        total = f" of {formatting.format_size(self._total_bytes)}" if self._total_bytes else ""
        return [self._label, dim(f"  {formatting.format_size(self.transferred_bytes)}{total}")]

    def count_bytes(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self.transferred_bytes += len(chunk)
            yield chunk

    def read_file(self, path: str) -> Iterator[bytes]:
        with open(path, "rb") as file:
            yield from self.count_bytes(iter(partial(file.read, CHUNK_SIZE), b""))


def save_download(
    context: CommandContext, download: Exchange, name: str, output: str | None
) -> None:
    """Save `download` to `output`. Never overwrites a file or leaves a partial one."""
    if output == "-":
        if sys.stdout.isatty():
            raise UsageError("Standard output is a terminal. Use a pipe, or --output FILE.")
        sys.stdout.buffer.writelines(download.chunks())
        sys.stdout.buffer.flush()
        return
    target = name if output is None else output
    if output and (os.path.isdir(output) or output.endswith("/")):
        target = os.path.join(output, name)
    if os.path.lexists(target):
        raise UsageError(f"{target} already exists. Choose another name with --output.")
    progress = TransferProgress("Downloading", download.size)
    # The response has no file mode, so assume that the file is private.
    with open(target, "xb", opener=partial(os.open, mode=0o600)) as file:
        try:
            with terminal.show_progress(progress.format_line):
                file.writelines(progress.count_bytes(download.chunks()))
                file.flush()
        except BaseException:
            os.unlink(target)
            raise
    saved = [
        green("✓ Saved "),
        target,
        dim(f" ({formatting.format_size(progress.transferred_bytes)})"),
    ]
    context.print_result({"path": target, "size": progress.transferred_bytes}, [saved])


def list_upload_files(sources: Sequence[str]) -> list[tuple[str, str]]:
    """Return (workspace path, local path) for each regular file in or below `sources`."""
    files: list[tuple[str, str]] = []
    for source in sources:
        os.stat(source)
        name = os.path.basename(os.path.abspath(source))
        files += _walk_directory(name, source) if os.path.isdir(source) else [(name, source)]
    return files


def _walk_directory(name: str, directory: str) -> Iterator[tuple[str, str]]:
    with os.scandir(directory) as iterator:
        entries = sorted(iterator, key=lambda entry: entry.name)
    if not entries:
        terminal.print_stderr([yellow("Left out: "), directory, dim("  (an empty folder)")])
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _walk_directory(f"{name}/{entry.name}", entry.path)
        elif entry.is_file(follow_symlinks=False):
            yield f"{name}/{entry.name}", entry.path
        else:
            terminal.print_stderr(
                [yellow("Left out: "), entry.path, dim("  (a link or a special file)")]
            )
