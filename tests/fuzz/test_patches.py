"""Git, the CLI, the portal and the desktop app parse patches with any file name."""

import os
from types import SimpleNamespace

import pytest
from hypothesis import example
from hypothesis import strategies as st

from box.changes.manifest import Change, Entry, Manifest
from box.cli.diffs import read_contents
from box.client.diffs import read_complete_patch
from box.formatting.changes import build_display_lines
from box.linux.processes import run_program
from box.models.changes import DiffQuery
from box.models.records import TaskRecord
from box.store.layout import TaskPaths
from box.tasks.diff_query import TaskDiff
from tests.fuzz.bounds import fuzz_with
from tests.fuzz.desktop import load_app_module
from tests.fuzz.inputs import file_names

LINES = [b"a\n", b"\n", b"b\r\n", b"diff --git a/a b/a\n", b"@@ -1 +1 @@\n", b"# a\n", b"\\ \xff\n"]
app_content = load_app_module("task/content")
paths = st.lists(file_names, min_size=1, max_size=2).map("/".join)


def create_client(scratch, added, deleted):
    """Return a client stub for a task with the `added` and `deleted` {path: content} files."""
    task_paths, changes = TaskPaths(scratch / str(len(os.listdir(scratch)))), []
    for directory, files in ((task_paths.upper, added), (task_paths.base, deleted)):
        for path, content in files.items():
            (directory / path).parent.mkdir(parents=True, exist_ok=True)
            (directory / path).write_bytes(content)
            entry = Entry("file", size=len(content), mode=0o644)
            changes.append(Change(path, *((None, entry) if files is added else (entry, None))))
    manifest = Manifest.model_construct(changes=sorted(changes, key=lambda change: change.path))

    def get_diff(_, path=None, **query):
        diff = TaskDiff(TaskRecord.model_construct(), task_paths, manifest, set(), [])
        return diff.run_query(DiffQuery.model_construct(path=path, **query))

    return SimpleNamespace(diff=get_diff)


@fuzz_with(paths, st.lists(st.sampled_from(LINES), max_size=4))
@example(" /a", [])
@example("a /b", [b"a\n"])
def test_git_cli_and_portal_parse_the_same_lines(scratch_directory, path, lines):
    client = create_client(scratch_directory, {path: b"".join(lines)}, {})
    diff = client.diff("")
    patch = diff.diff
    numstat = run_program(
        "git", "-C", scratch_directory, "apply", "--numstat", "-z", stdin=os.fsencode(patch)
    )
    assert numstat == b"%d\t0\t%s\0" % (len(lines), os.fsencode(path))
    texts = [os.fsdecode(line).rstrip("\r\n") for line in lines]
    assert [line.text.rstrip("\r") for line in build_display_lines(diff.files[0])] == texts
    # Skip the blank line, the file name, and the hunk header or note.
    assert len(list(read_contents(client, ""))[3:]) == len(lines)


METADATA_LOOKALIKE_LINES = [b"new mode 100755\n", b"# a is a binary file\n", b"x" * 1000 + b"\n"]
texts = st.lists(st.sampled_from([*LINES, *METADATA_LOOKALIKE_LINES]), max_size=30).map(b"".join)
contents = texts | st.just(b"\0")


@fuzz_with(paths, contents, st.dictionaries(file_names, contents, max_size=2), st.integers(5, 20))
def test_app_shows_only_the_lines_of_a_file_that_replaced_a_directory(
    scratch_directory, path, content, deleted_files, max_lines
):
    client = create_client(
        scratch_directory,
        {path: content},
        {f"{path}/{name}": data for name, data in deleted_files.items()},
    )
    full, truncated = (
        app_content.read_content(client, "", path, limit) for limit in (None, max_lines)
    )
    notes = {b"": "An empty file.", b"\0": "Not text, so it has no lines to show."}
    assert full.note == truncated.note == notes.get(content, "")
    added_text = "".join(line.text for line in full.lines if line.kind == "added")
    assert os.fsencode(added_text).replace(b"\r", b"") == content.translate(None, b"\r\n\0")
    assert (truncated.lines, truncated.is_complete) == (
        full.lines[:max_lines],
        len(full.lines) <= max_lines,
    )


@fuzz_with(st.dictionaries(paths.map(lambda path: f"{path}.end"), contents, max_size=4))
def test_paginated_patch_equals_the_full_patch(scratch_directory, files):
    client = create_client(scratch_directory, files, {})
    full = client.diff("", None).diff
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("box.changes.diff.patch.MAX_PATCH_BYTES", 1)
        joined = read_complete_patch(client, "").diff
    # Each page starts with its own comments; all other lines keep their order.
    assert sort_comments_first(joined) == sort_comments_first(full)
    numstat = ("git", "-C", scratch_directory, "apply", "--numstat", "--allow-empty")
    assert run_program(*numstat, stdin=os.fsencode(joined)) == run_program(
        *numstat, stdin=os.fsencode(full)
    )


def sort_comments_first(patch):
    return sorted(patch.split("\n"), key=lambda line: not line.startswith("#"))
