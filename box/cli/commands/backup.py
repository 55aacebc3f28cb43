"""The backup and restore commands."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from functools import partial
from itertools import chain

from box import formatting
from box.cli import prompts, terminal, transfers, views
from box.cli.command import CommandContext, CommandRegistry, declare_argument, declare_flag
from box.cli.exits import UsageError
from box.cli.text import Line, format_paragraph, green, yellow
from box.client import Client, Remote, Unreachable, login, models
from box.client.endpoints import Endpoint
from box.client.transport import CHUNK_SIZE
from box.formatting.disk import HOME_IS_NOT_SAVED

commands = CommandRegistry()

_START_TIMEOUT_SECONDS = 600
_POLL_INTERVAL_SECONDS = 0.1
_MAX_PASSPHRASE_FILE_BYTES = 16_384
_PASSPHRASE_OPTION = declare_argument(
    "--passphrase-file",
    metavar="PATH",
    help="read the passphrase from this file; default: ask, or read standard input",
)


@commands.register_command(
    "backup",
    declare_argument(
        "file", metavar="FILE", help="a new file, a directory, or - for standard output"
    ),
    _PASSPHRASE_OPTION,
)
def create_backup(context: CommandContext, file: str, passphrase_file: str | None) -> None:
    """Save the box's tasks, workspaces, settings and keys in one encrypted file.

    /home is not saved. Back up your own folders separately.
    """
    if os.path.isdir(file):
        name = f"{context.client.health().id}-{time.strftime('%Y-%m-%d-%H%M%S')}.gurtos-backup"
        file = os.path.join(file, os.path.basename(name))
    if file != "-" and os.path.lexists(file):
        raise UsageError(f"{file} already exists, and a backup never replaces a file.")
    if not os.access(os.path.dirname(file) or ".", os.W_OK) and file != "-":
        raise UsageError(f"Cannot create {file}: its directory is missing or not writable.")
    notice = "The backup holds your keys, and only its passphrase opens it."
    terminal.print_stderr(
        *format_paragraph(notice), *format_paragraph(HOME_IS_NOT_SAVED, style=yellow)
    )
    passphrase = _read_passphrase(passphrase_file)
    if (
        passphrase_file is None
        and sys.stdin.isatty()
        and _read_passphrase(None, "Again") != passphrase
    ):
        raise UsageError("The two passphrases differ, so no backup was made.")
    with context.client.backups.make(passphrase) as download:
        transfers.save_download(context, download, "", file)
    if file != "-":  # The backup must be durable, since a factory reset may follow.
        for path in (file, os.path.dirname(file) or "."):
            os.fsync(fd := os.open(path, os.O_RDONLY))
            os.close(fd)


@commands.register_command(
    "restore",
    declare_argument("file", metavar="FILE", help="a backup, or - for standard input"),
    _PASSPHRASE_OPTION,
    declare_flag(
        "--replace", help="erase the box's tasks, uploaded files, workspace files and keys"
    ),
)
def restore_backup(
    context: CommandContext, file: str, passphrase_file: str | None, replace: bool
) -> None:
    """Restore the box from a backup. Nothing changes unless the entire file is valid."""
    if file == "-" and passphrase_file is None:
        raise UsageError("--passphrase-file is required when FILE is - (standard input).")
    with nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as stream:
        passphrase, size = (
            _read_passphrase(passphrase_file),
            os.fstat(stream.fileno()).st_size or None,
        )
        header = stream.read(models.backup.PREVIEW_BYTES)
        preview = context.client.backups.preview(passphrase, header, size)
        terminal.print_stderr(
            [f"This is {_describe_backup(preview.backup)}."],
            *format_paragraph(preview.warning, style=yellow),
        )
        if preview.erases and not replace:
            prompts.require_confirmation(
                "Erase them, and restore?", "Pass --replace to erase them."
            )
        progress = transfers.TransferProgress("Restoring", size)
        chunks = progress.count_bytes(chain([header], iter(partial(stream.read, CHUNK_SIZE), b"")))
        with terminal.show_progress(progress.format_line):
            can_replace = replace or bool(preview.erases)
            restored = context.client.backups.restore(passphrase, chunks, replace=can_replace)
    endpoint = _update_pinned_certificate(context.client.endpoint, restored.fingerprint)
    with terminal.show_progress("Starting"):
        _wait_until_healthy(Client(endpoint))
    context.print_result(restored, _format_restore_result(restored))


def _read_passphrase(file: str | None, prompt: str = "Passphrase") -> str:
    if file is None:
        return prompts.read_secret(prompt)
    with open(file, "rb") as stream:
        data = stream.read(_MAX_PASSPHRASE_FILE_BYTES + 1)
    if len(data) > _MAX_PASSPHRASE_FILE_BYTES:
        raise UsageError(
            f"{file} is too large: expected at most {_MAX_PASSPHRASE_FILE_BYTES} bytes."
        )
    # Universal newlines, which is how the passphrases of existing backups were read.
    return prompts.decode_secret(data, file).replace("\r\n", "\n").replace("\r", "\n")


def _describe_backup(label: models.backup.BackupLabel) -> str:
    created_at = formatting.format_time(label.made_at, "%Y-%m-%d %H:%M")
    return f"the backup of {label.name or label.box} from {created_at}"


def _update_pinned_certificate(endpoint: Endpoint, fingerprint: str) -> Endpoint:
    """Pin `fingerprint`. It is trusted because it came over the previously pinned connection."""
    if not isinstance(endpoint, Remote) or endpoint.fingerprint in (None, fingerprint):
        return endpoint
    updated = Remote(endpoint.url, fingerprint, endpoint.token)
    if os.environ.get("BOX_URL", "").strip():
        terminal.print_stderr([yellow("The box has another certificate now. Set:")])
        terminal.print_stderr([f"BOX_FINGERPRINT={fingerprint}"])
    else:
        login.save_login(updated)
    return updated


def _wait_until_healthy(client: Client) -> None:
    deadline = time.monotonic() + _START_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(Unreachable):
            client.health()
            return
        time.sleep(_POLL_INTERVAL_SECONDS)
    message = "The backup is restored, but the box has not started since. See its service log."
    raise Unreachable("not_running", message)


def _format_restore_result(restored: models.backup.Restored) -> Iterator[Line]:
    yield [green("✓ Restored "), f"{_describe_backup(restored.backup)}."]
    yield from views.format_field("Owner", [restored.owner or "None. `box owner USER` sets one."])
    yield from format_paragraph(
        "A backup holds nothing of /home. Put your folders back where they were."
    )
