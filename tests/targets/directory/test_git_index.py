import pytest
from hypothesis import given
from hypothesis import strategies as st

from box.changes.git.index import hash_staged_entries
from tests.support.trees import run_shell

COMMIT = "git add -A; git -c user.name=t -c user.email=t@localhost commit -qm m"
SETUP = f"mkdir d; echo 1 >d/one; echo 2 >d/other; echo 3 >three; {COMMIT}"


def refresh_index(repository):
    index = repository / ".git/index"
    before = index.read_bytes()
    run_shell("touch -d @$(shuf -i 1-999999999 -n 1) three; git status", repository)
    assert index.read_bytes() != before


def test_git_status_blocks_neither_keep_nor_undo(box, directory):
    run_shell(f"git init -q; {SETUP}", directory)
    url = f"/api/tasks/{box.complete_task(f'echo new >d/one; {COMMIT}', folder=directory)}"
    for action, commits in (("keep", 2), ("unkeep", 1), ("keep", 2), ("undo", 1)):
        refresh_index(directory)
        box.post(f"{url}/{action}")
        check = "git fsck --strict; git status --short; git rev-list --count HEAD"
        assert run_shell(check, directory) == f"{commits}\n"
    assert box.get(url)["rescued"] == []


def test_an_index_refresh_by_the_task_is_skipped_and_does_not_block_undo(box, directory):
    run_shell(f"git init -q; {SETUP}", directory)
    task_id = box.complete_task("echo new >d/one; touch three; git status", folder=directory)
    url = f"/api/tasks/{task_id}"
    assert [entry["path"] for entry in box.get(f"{url}/diff")["skipped"]] == [".git/index"]
    assert box.post(f"{url}/keep")["kept"] == [{"path": "d/one", "change": "modified"}]
    run_shell("git rm -q --cached three", directory)
    box.post(f"{url}/undo")
    assert run_shell("git status --short", directory) == "D  three\n?? three\n"


def test_a_repository_that_the_task_moved_can_be_refreshed_too(box, directory):
    run_shell(f"git init -q old; cd old; {SETUP}", directory)
    url = f"/api/tasks/{box.complete_task('mv old new', folder=directory)}"
    for action, name in (("keep", "old"), ("undo", "new")):
        refresh_index(directory / name)
        box.post(f"{url}/{action}")
    assert run_shell("ls; git -C old status --short", directory) == "old\n"
    assert box.get(url)["rescued"] == []


def test_the_owners_staged_change_is_a_conflict(box, directory):
    run_shell(f"git init -q; {SETUP}", directory)
    url = f"/api/tasks/{box.complete_task(f'echo new >d/one; {COMMIT}', folder=directory)}"
    box.post(f"{url}/keep")
    run_shell("git rm -q --cached three", directory)
    assert box.call("POST", f"{url}/undo").json["conflicts"] == [".git/index"]


@pytest.mark.parametrize("version", [2, 4])
@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_only_a_refresh_preserves_the_index_digest(directory, hashes, version):
    run_shell(
        f"git init -q --object-format={hashes}; git config index.version {version}", directory
    )
    edits = [
        SETUP,
        "echo 4 >d/one; git add d/one",
        "git update-index --chmod=+x d/one",
        "git update-index --assume-unchanged d/one",
        "git update-index --skip-worktree d/one",
        "touch later; git add --intent-to-add later",
        "git mv d/other d/others",
    ]
    seen = {None}
    for edit in edits:
        run_shell(edit, directory)
        content = hash_staged_entries((directory / ".git/index").read_bytes())
        assert content not in seen, edit
        seen.add(content)
        refresh_index(directory)
        assert hash_staged_entries((directory / ".git/index").read_bytes()) == content, edit


@given(st.integers(2, 4), st.binary(max_size=60))
def test_a_truncated_index_has_no_digest(version, rest):
    assert (
        hash_staged_entries(b"DIRC\0\0\0%c\xff\xff\xff\xff%s%s" % (version, rest, bytes(32)))
        is None
    )
