import os

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from box.changes.diff.hunks import compute_hunks
from box.linux.processes import run_program
from tests.support.trees import read_contents, run_shell
from tests.targets.directory.test_keep import CASES
from tools.scratch.machine import chown_to_owner


def read_files(directory):
    return {
        name: content for name, content in read_contents(directory).items() if content != "folder"
    }


def check_git_applies(box, directory, script, **query):
    task = box.complete_task(script, folder=directory)
    patch = box.get(f"/api/tasks/{task}/diff", **query)["diff"]
    patched = directory.with_name(task)
    run_program("cp", "-a", directory, patched)
    if patch:
        run_program("git", "-C", patched, "apply", "--whitespace=nowarn", stdin=os.fsencode(patch))
    box.post(f"/api/tasks/{task}/keep")
    assert read_files(patched) == read_files(directory)


@pytest.mark.parametrize(
    "case", [case for case in CASES if not case.startswith(("content", "sparse"))]
)
def test_git_apply_has_the_same_result_as_keep(box, directory, case):
    setup, script = CASES[case]
    run_shell(setup, directory)
    check_git_applies(box, directory, script)


def test_any_text_survives_the_patch(box, directory):
    lines = st.sampled_from([b"a\n", b"b\r\n", b"\n", b"--- x\n", b"caf\xe9\n", b"\x0c\r", b"end"])
    texts = st.builds(
        lambda chunks, repeat_count: b"".join(chunks) * repeat_count,
        st.lists(lines),
        st.sampled_from([1, 60]),
    )

    @settings(max_examples=30)
    @given(texts, texts)
    def check_example(old, new):
        (directory / "text").write_bytes(old)
        (directory / "new").write_bytes(new)
        chown_to_owner(directory)
        check_git_applies(box, directory, "cat new >text; cat new new >added-$(date +%N)")

    check_example()


def test_hunks_in_the_middle_of_a_long_file_apply(scratch_directory):
    # Few distinct lines, so that an edit's position is ambiguous.
    lines = st.lists(st.sampled_from([b"a\n", b"b\n", b"\n", b"end"]), max_size=12).map(b"".join)

    @settings(max_examples=200)
    @given(lines, lines, lines, lines, st.sampled_from([1, 100]))
    def check_example(head, removed, added, tail, repeat_count):
        old, new = (
            head * repeat_count + middle + tail * repeat_count for middle in (removed, added)
        )
        assume(old != new)
        (scratch_directory / "text").write_bytes(old)
        hunks = compute_hunks(old, new)
        patch = b"--- a/text\n+++ b/text\n" + hunks
        run_program("git", "-C", scratch_directory, "apply", "--whitespace=nowarn", stdin=patch)
        assert (scratch_directory / "text").read_bytes() == new
        assert hunks.count(b"\n") < 50

    check_example()


def test_a_hunk_has_its_line_numbers_and_three_lines_around_it():
    old = b"".join(b"%d\n" % number for number in range(1, 1001))
    hunk = b"@@ -497,7 +497,7 @@\n 497\n 498\n 499\n-500\n+half\n 501\n 502\n 503\n"
    assert compute_hunks(old, old.replace(b"500", b"half")) == hunk
    assert compute_hunks(b"", b"1\n") == b"@@ -0,0 +1 @@\n+1\n"


def test_binary_and_large_files_are_named_and_the_rest_still_applies(box, directory):
    task = box.complete_task(
        "printf 'a\\0' >photo; seq 1000000 >large; touch empty; echo 1 >z", folder=directory
    )
    patch = box.get(f"/api/tasks/{task}/diff")["diff"]
    assert "# photo (added) is a binary file\n" in patch
    assert "# large (added) is too large to show\n" in patch
    run_program("git", "-C", directory, "apply", stdin=patch.encode())
    assert read_files(directory) == {"empty": b"", "z": b"1\n"}


def test_a_large_patch_is_truncated_and_can_be_read_per_file(box):
    task_id = box.complete_task("for f in 1 2 3 4 5; do seq 200000 >$f; done", workspace="huge")
    url = f"/api/tasks/{task_id}"
    diff = box.get(f"{url}/diff")
    assert (diff["truncated"], len(diff["changes"])) == (True, 5)
    assert len(diff["diff"]) < 4.1 * 2**20
    assert diff["diff"].startswith("# Cut at 4 MiB: 3 more files")
    last = box.get(f"{url}/diff", path="5")
    assert (last["truncated"], last["diff"].endswith("+200000\n")) == (False, True)
    assert box.call("GET", f"{url}/diff", path="absent").status == 404


def test_either_side_of_a_changed_file_can_be_downloaded(box, directory):
    name = "caf\udce9\n.html"
    (directory / name).write_bytes(b"\xff\x00\xfe")
    chown_to_owner(directory)
    task = box.complete_task("printf new | tee -a caf*; ln -s /etc/shadow link", folder=directory)
    url = f"/api/tasks/{task}/file"
    before, after = (box.call("GET", url, path=name, side=side) for side in ("before", "after"))
    assert (before.body, after.body) == (b"\xff\x00\xfe", b"\xff\x00\xfenew")
    assert after.headers["Content-Type"] == "application/octet-stream"
    assert box.call("GET", url, path="link").body == b"/etc/shadow"
    assert box.call("GET", url, path="link", side="before").status == 404
    assert box.call("GET", url, path="../manifest.json").status == 400


def test_git_directory_changes_are_comments_in_the_patch(box, directory):
    run_shell("git init -q", directory)
    task_id = box.complete_task("echo evil >.git/hooks/pre-push; echo 1 >a", folder=directory)
    url = f"/api/tasks/{task_id}/diff"
    patch = box.get(url)["diff"]
    assert "\n# +evil\n" in patch
    run_program("git", "-c", "safe.directory=*", "-C", directory, "apply", stdin=patch.encode())
    assert (directory / "a").read_text() == "1\n"
    assert "\n+evil\n" in box.get(url, path=".git/hooks/pre-push")["diff"]


def test_git_treats_a_patch_of_only_comments_as_empty(box, directory):
    task = box.complete_task("printf 'a\\0' >photo", folder=directory)
    patch = box.get(f"/api/tasks/{task}/diff")["diff"]
    assert patch == "# photo (added) is a binary file\n"
    run_program("git", "-C", directory, "apply", "--allow-empty", stdin=patch.encode())
    assert read_files(directory) == {}


def test_binary_hunks_apply_when_requested(box, directory):
    noise = "(printf '\\0'; head -c 99999 /dev/urandom)"
    setup = f"for f in edited gone to-text to-link; do {noise} >$f; done; ln -s gone from-link"
    run_shell(setup, directory)
    script = f"rm gone from-link; for f in edited 'a b' from-link; do {noise} >\"$f\"; done"
    check_git_applies(
        box, directory, f"{script}; echo 1 >to-text; ln -sf edited to-link", binary=True
    )
