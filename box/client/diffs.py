"""Reading the parts of a diff that the service returns in pages."""

from collections.abc import Iterator
from functools import partial

from box.client import models
from box.client.client import Client


def read_file_list(client: Client, task: str, path: str | None = None) -> models.changes.Diff:
    """Return the diff with every entry of `files`, and with no hunks and no patch."""
    read_page = partial(client.diff, task, path, patch=False, limit=models.files.MAX_FILE_LIMIT)
    page = read_page()
    files = list(page.files)
    while page.next_offset is not None:
        page = read_page(offset=page.next_offset)
        files += page.files
    return page.model_copy(update={"files": files})


def iterate_files(
    client: Client, task: str, path: str | None = None
) -> Iterator[models.files.FileDiff]:
    """Yield each file with all of its lines. Pages are requested as they are needed."""
    offset: int | None = 0
    line_limit = models.files.MAX_LINE_LIMIT
    while offset is not None:
        page = client.diff(
            task, path, patch=False, hunks=True, offset=offset, line_limit=line_limit
        )
        yield from (read_remaining_lines(client, task, file) for file in page.files)
        offset = page.next_offset


def read_file(
    client: Client, task: str, path: str, *, line_offset: int = 0, line_limit: int | None = None
) -> models.files.FileDiff:
    """Return the entry of `files` whose path is `path`, with one page of its lines."""
    line_limit = line_limit or models.files.MAX_LINE_LIMIT
    return client.diff(
        task, file=path, patch=False, hunks=True, line_offset=line_offset, line_limit=line_limit
    ).files[0]


def read_remaining_lines(
    client: Client, task: str, file: models.files.FileDiff
) -> models.files.FileDiff:
    hunks = {hunk.id: hunk for hunk in file.hunks}
    while file.next_line_offset is not None:
        file = read_file(client, task, file.path, line_offset=file.next_line_offset)
        for hunk in file.hunks:
            earlier_lines = hunks[hunk.id].lines if hunk.id in hunks else []
            hunks[hunk.id] = hunk.model_copy(update={"lines": earlier_lines + hunk.lines})
    return file.model_copy(update={"hunks": list(hunks.values())})


def read_complete_patch(
    client: Client, task: str, path: str | None = None, *, binary: bool = False, hunks: bool = False
) -> models.changes.Diff:
    """Return the diff with an untruncated patch, and the first page of `files`."""
    pages = [client.diff(task, path, binary=binary, patch_offset=0, hunks=hunks)]
    while (offset := pages[-1].next_patch_offset) is not None:
        pages.append(client.diff(task, path, binary=binary, patch_offset=offset, limit=0))
    joined = {
        "diff": "".join(page.diff for page in pages),
        "omitted": [file for page in pages for file in page.omitted],
    }
    return pages[0].model_copy(update={**joined, "truncated": False, "next_patch_offset": None})
