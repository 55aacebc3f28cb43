"""Commands that list workspaces and transfer their files."""

import os

from box import formatting
from box.cli import terminal, views
from box.cli.command import CommandContext, CommandRegistry, declare_argument
from box.cli.exits import ExitCode
from box.cli.text import Line, blue, cyan, dim, format_table, green, plain, red
from box.cli.transfers import OUTPUT_OPTION, TransferProgress, list_upload_files, save_download
from box.client import models

commands = CommandRegistry()


def complete_workspaces(context: CommandContext, arguments: object) -> dict[str, str]:
    return {workspace.name: "" for workspace in context.client.workspaces() if not workspace.roots}


_WORKSPACE_OPTION = declare_argument(
    "-w",
    "--workspace",
    metavar="NAME",
    default="home",
    type=lambda name: name.strip().lower(),
    completer=complete_workspaces,
    help="default: home",
)
_PATH_ARGUMENT = declare_argument(
    "path", metavar="PATH", nargs="?", default="", help="default: the root"
)


@commands.register_command("workspaces")
def list_workspaces(context: CommandContext) -> None:
    """List workspaces."""
    entries = context.client.workspaces()
    rows = (
        [
            item.name,
            formatting.format_target(item.name, item.roots)
            if item.roots
            else formatting.format_count(item.layer_count, "layer"),
        ]
        for item in entries
    )
    context.print_result(
        entries, format_table(["NAME", "HOLDS"], rows, terminal.get_column_count())
    )


@commands.register_command("files", _PATH_ARGUMENT, _WORKSPACE_OPTION)
def list_files(context: CommandContext, path: str, workspace: str) -> None:
    """List a directory of a workspace."""
    entries = context.client.files(workspace, path)
    lines = format_table(
        ["NAME", "SIZE", "CHANGED"], map(_format_entry_row, entries), terminal.get_column_count()
    )
    context.print_result(entries, lines if entries else [[dim("It is empty.")]], paged=True)


def _format_entry_row(entry: models.workspaces.FileEntry) -> Line:
    style, suffix = {"folder": (blue, "/"), "link": (cyan, "@")}.get(entry.kind, (plain, ""))
    size = formatting.format_size(entry.size) if entry.kind == "file" else ""
    return [style(entry.name + suffix), size, dim(formatting.format_age(entry.modified_at))]


@commands.register_command("download", _PATH_ARGUMENT, _WORKSPACE_OPTION, OUTPUT_OPTION)
def download_path(context: CommandContext, path: str, workspace: str, output: str | None) -> None:
    """Download a workspace's file, or a directory as .tar.gz."""
    parent, name = os.path.split(os.path.normpath(f"./{path}"))
    name = "" if name == "." else name
    siblings = context.client.files(workspace, parent)
    if not name or any(entry.name == name and entry.kind == "folder" for entry in siblings):
        with context.client.archive(workspace, path) as archive:
            save_download(context, archive, f"{name or workspace}.tar.gz", output)
    else:
        with context.client.file(workspace, path) as file:
            save_download(context, file, name, output)


@commands.register_command(
    "upload",
    declare_argument("sources", metavar="FILE", nargs="+", help="files or directories"),
    declare_argument("--to", metavar="FOLDER", default="", help="the destination in the workspace"),
    _WORKSPACE_OPTION,
)
def upload_files(context: CommandContext, sources: list[str], to: str, workspace: str) -> int:
    """Upload files to a workspace, as a task that can be undone."""
    entries = list_upload_files(sources)
    progress = TransferProgress("Uploading", sum(os.path.getsize(source) for _, source in entries))
    with terminal.show_progress(progress.format_line):
        parts = ((name, progress.read_file(source)) for name, source in entries)
        task = context.client.upload(workspace, parts, folder=to)
    if task.state != "done":
        context.print_result(task, [[red(f"The upload failed: {task.error}")]])
        return ExitCode.FAILED
    size = formatting.format_size(progress.transferred_bytes)
    summary = f"{formatting.format_count(len(entries), 'file')} ({size}) to {workspace}"
    context.print_result(
        task, [[green("✓ Uploaded "), summary], views.format_hint(f"undo {task.id}")]
    )
    return ExitCode.OK
