"""The diff's `files`: rows, units, modes, hunks and paging."""

import os

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from box.changes.diff.hunk_lines import count_lines, parse_hunks
from box.changes.diff.hunks import compute_hunks
from box.client import Client, Local
from box.client.diffs import iterate_files, read_file_list
from box.formatting.changes import build_display_lines, describe_file
from box.linux.processes import run_program
from box.models.files import FileDiff, FileVersion
from tests.support.trees import run_shell
from tests.targets.directory.test_keep import CASES


def get_diff(box, task, **query):
    return box.get(f"/api/tasks/{task}/diff", **query)


def get_files(box, task, **query):
    return {file["path"]: file for file in get_diff(box, task, **query)["files"]}


def test_a_file_has_its_status_counts_and_numbered_lines(box, directory):
    run_shell("printf 'a\\nb\\n' >edited; echo old >gone; echo same >old", directory)
    script = "printf 'a\\nc' >edited; rm gone; mv old new; printf '\\0' >binary; touch empty"
    task = box.complete_task(f"{script}; seq 1000000 >large", folder=directory)
    files = get_files(box, task)
    assert [
        (path, file["status"], file["additions"], file["deletions"], file.get("note"))
        for path, file in files.items()
    ] == [
        ("gone", "deleted", 0, 1, None),
        ("binary", "added", 0, 0, "Not text, so it has no lines to show."),
        ("edited", "modified", 1, 1, None),
        ("empty", "added", 0, 0, "An empty file."),
        ("large", "added", 0, 0, "Too large to show line by line."),
        ("new", "renamed", 0, 0, "Its content is the same."),
    ]
    assert (files["new"]["oldPath"], files["new"]["ignored"]) == ("old", False)
    (hunk,) = files["edited"]["hunks"]
    assert hunk["lines"] == [
        {"kind": "context", "text": "a", "old": 1, "new": 1},
        {"kind": "removed", "text": "b", "old": 2},
        {"kind": "added", "text": "c", "new": 2, "noNewline": True},
    ]
    assert (
        get_files(box, task, file="edited", lineLimit=1)["edited"]["hunks"][0]["id"] == hunk["id"]
    )
    summary = get_files(box, task, patch=False)["edited"]
    assert (summary["hunks"], summary["additions"]) == ([], None)


def test_a_move_onto_an_existing_file_is_one_row(box, directory):
    run_shell("echo from-a >a; echo from-b >b", directory)
    (file,) = get_diff(box, box.complete_task("mv a b", folder=directory))["files"]
    assert (file["path"], file["oldPath"], file["status"]) == ("b", "a", "renamed")
    assert [line["text"] for line in file["hunks"][0]["lines"]] == ["from-b", "from-a"]


def test_a_link_has_its_targets(box, directory):
    run_shell("ln -s one retargeted; ln -s two removed; echo text >replaced", directory)
    script = "ln -sfn three retargeted; rm removed; ln -sf four replaced"
    files = get_files(box, box.complete_task(script, folder=directory), patch=False)
    targets = {
        path: [file.get(side, {}).get("target") for side in ("before", "after")]
        for path, file in files.items()
    }
    assert targets == {
        "retargeted": ["one", "three"],
        "removed": ["two", None],
        "replaced": [None, "four"],
    }


@pytest.mark.parametrize(
    "case", [case for case in CASES if not case.startswith(("content", "sparse"))]
)
def test_keeping_a_unit_keeps_no_other_row(box, directory, case):
    setup, script = CASES[case]
    run_shell(setup, directory)
    task = box.complete_task(script, folder=directory)
    units = {}
    for path, file in get_files(box, task, patch=False).items():
        units.setdefault(file.get("unit", path), []).append(path)
    for paths in list(units.values())[:5]:
        box.post(f"/api/tasks/{task}/keep", {"paths": paths, "confirm": True})
        files = get_files(box, task, patch=False)
        assert [path for path in files if files[path]["kept"]] == paths
        box.post(f"/api/tasks/{task}/unkeep")


def test_a_repository_is_one_unit_and_comes_last(box, directory):
    task = box.complete_task("git init -q; echo 1 >z; git add z", folder=directory)
    first, *others = get_diff(box, task, patch=False)["files"]
    assert (first["path"], first.get("unit")) == ("z", None)
    assert len({file["unit"] for file in others}) == 1


def test_every_mode_change_is_shown_and_git_applies_the_executable_bit(box, directory):
    run_shell(
        "for f in only edited moved narrowed; do echo $f >$f; done; printf '\\0' >binary", directory
    )
    script = """
        echo more >>edited; mv moved renamed; chmod +x only edited renamed binary
        chmod 600 narrowed; echo 1 >plain; echo 2 >tool; chmod +x tool
        umask 077; mkdir private; echo 3 >private/key"""
    task = box.complete_task(script, folder=directory)
    diff = get_diff(box, task)
    executable = {"before": "0644", "after": "0755"}
    assert {file["path"]: file.get("mode") for file in diff["files"]} == {
        **dict.fromkeys(["only", "edited", "renamed", "binary"], executable),
        "narrowed": {"before": "0644", "after": "0600"},
        "plain": None,
        "tool": {"after": "0755"},
        "private/": {"after": "0700"},
        "private/key": {"after": "0600"},
    }
    run_program("git", "-C", directory, "apply", stdin=diff["diff"].encode())
    executables = {
        path.name for path in directory.iterdir() if path.is_file() and os.access(path, os.X_OK)
    }
    assert executables == {"only", "edited", "renamed", "binary", "tool"}


def test_pages_are_bounded_and_cover_every_file_and_line(box, workspace):
    task = box.complete_task("for n in $(seq 10 21); do seq 1200 >$n; done", workspace=workspace)
    page = get_diff(box, task, patch=False, hunks=True)
    assert (len(page["files"]), page["nextOffset"], page["fileCount"]) == (10, 10, 12)
    first = page["files"][0]
    assert (len(first["hunks"][0]["lines"]), first["nextLineOffset"]) == (1000, 1000)
    assert list(get_files(box, task, offset=10, limit=1)) == ["20"]
    assert get_diff(box, task, offset=10)["nextOffset"] is None
    assert box.call("GET", f"/api/tasks/{task}/diff", limit=10_001).status == 400
    assert box.call("GET", f"/api/tasks/{task}/diff", file="absent").status == 404

    client = Client(Local(box.home))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("box.models.files.MAX_FILE_LIMIT", 5)
        patch.setattr("box.models.files.MAX_LINE_LIMIT", 700)
        names = [file.path for file in read_file_list(client, task).files]
        files = list(iterate_files(client, task))
    assert names == [file.path for file in files] == [str(number) for number in range(10, 22)]
    assert [line.new for line in files[-1].hunks[0].lines] == list(range(1, 1201))


_TEXTS = st.lists(st.sampled_from(["a", "", "-- b", "++ c", "@@ -1 +1 @@", "diff x", "\\ d"]))


@given(_TEXTS, _TEXTS, st.integers(0, 12), st.integers(1, 12))
def test_every_line_has_its_own_number_on_any_page(old, new, offset, limit):
    # The common middle splits the change into two hunks.
    old, new = [*old, *"12345678", *new], [*new, *"12345678", *old]
    assume(old != new)
    raw = compute_hunks(*("".join(f"{line}\n" for line in side).encode() for side in (old, new)))
    lines = [line for hunk in parse_hunks(raw, b"", 0, 10_000) for line in hunk.lines]
    assert all(old[line.old - 1] == line.text for line in lines if line.old)
    assert all(new[line.new - 1] == line.text for line in lines if line.new)
    kinds = [line.kind for line in lines]
    assert count_lines(raw) == (kinds.count("added"), kinds.count("removed"), len(lines))
    assert kinds.count("added") - kinds.count("removed") == len(new) - len(old)
    page = [line for hunk in parse_hunks(raw, b"", offset, limit) for line in hunk.lines]
    assert page == lines[offset : offset + limit]


def test_a_carriage_return_shows_only_when_it_may_be_the_change():
    def get_texts(old, new):
        hunks = parse_hunks(compute_hunks(old, new), b"", 0, 10)
        file = FileDiff(path="a", status="modified", hunks=hunks)
        return [line.text for line in build_display_lines(file)]

    assert get_texts(b"a\r\n", b"b\r\n") == ["a", "b"]
    assert get_texts(b"a\r\n", b"a\n") == ["a\r", "a"]


def test_a_database_and_its_journal_are_one_unit(box, directory):
    program = (
        "import os, sqlite3; db = sqlite3.connect('app.db'); "
        "db.executescript('pragma journal_mode=wal; create table t (a)'); os._exit(0)"
    )
    files = get_files(
        box, box.complete_task(f'python3 -c "{program}"; touch other', folder=directory)
    )
    assert files["app.db"]["unit"] == files["app.db-wal"]["unit"]
    assert "unit" not in files["other"]


def test_a_change_of_modification_time_alone_is_described(box, directory):
    run_shell("for f in retimed both narrowed; do echo $f >$f; done", directory)
    task = box.complete_task(
        "touch -d @1000 retimed both; chmod 600 both narrowed", folder=directory
    )
    diff = get_diff(box, task)
    assert diff["diff"].splitlines() == [
        "# both has mode 0600, and had 0644, and has a new modification time",
        "# narrowed has mode 0600, and had 0644",
        "# retimed has a new modification time",
    ]
    assert [file.get("modifiedAt") for file in diff["files"]] == [1000, None, 1000]
    files = read_file_list(Client(Local(box.home)), task).files
    mode, mtime = "Mode 0644 → 0600 (private)", "Modification time set to 1970-01-01 00:16:40 UTC"
    assert [describe_file(file) for file in files] == [[mode, mtime], [mode], [mtime]]


def test_a_modification_time_beyond_the_calendar_is_described():
    version = FileVersion(path="a", kind="file", size=1)
    file = FileDiff(path="a", status="modified", before=version, after=version, modified_at=2**62)
    assert describe_file(file) == [f"Modification time set to @{2**62}"]
