import pytest

from tests.support.trees import read_contents, run_shell, snapshot_tree

SETUP = "mkdir old was; echo 1 >a; echo 2 >b; echo 3 >old/x; echo 4 >old/y; echo 5 >was/z"
TASK = "echo 6 >>a; mv b moved; rm -r old was; echo 7 >was; mkdir -p n/m; echo 8 >n/m/p; >n/q"


@pytest.mark.parametrize(
    ("chosen", "kept"),
    [
        (["a"], ["a"]),
        (["./a", "a"], ["a"]),
        (["b"], ["b", "moved"]),
        (["moved"], ["b", "moved"]),
        (["n/m/p"], ["n/m/p"]),
        (["n/"], ["n/m/p", "n/q"]),
        (["old/x"], ["old/x"]),
        (["was"], ["was", "was/z"]),
    ],
)
def test_selected_files_are_kept_and_the_rest_can_be_kept_later(box, directory, chosen, kept):
    run_shell(SETUP, directory)
    before = snapshot_tree(directory)
    url = f"/api/tasks/{box.complete_task(TASK, folder=directory)}"
    all_paths = [change["path"] for change in box.get(f"{url}/diff")["changes"]]
    assert [change["path"] for change in box.post(f"{url}/keep", {"paths": chosen})["kept"]] == kept
    assert (box.get(url)["review"], box.get(f"{url}/diff")["kept"]) == ("pending", kept)
    for path in set(all_paths) - set(kept):
        assert snapshot_tree(directory).get(path) == before.get(path)
    preview = box.get(f"{url}/undo")
    assert sorted(preview["removed"] + preview["restored"]) == kept

    remaining = [change["path"] for change in box.post(f"{url}/keep")["kept"]]
    assert (sorted(kept + remaining), box.get(url)["review"]) == (all_paths, "kept")
    assert read_contents(directory).keys() == {"a", "moved", "was", "n", "n/m", "n/m/p", "n/q"}
    box.post(f"{url}/undo")
    assert snapshot_tree(directory) == before


def test_a_conflict_in_an_unselected_file_is_ignored(box, directory):
    url = f"/api/tasks/{box.complete_task('touch a b', folder=directory)}"
    run_shell("echo mine >b", directory)
    box.post(f"{url}/keep", {"paths": ["a"]})
    box.post(f"{url}/undo")
    assert read_contents(directory) == {"b": b"mine\n"}


@pytest.mark.parametrize("paths", [["absent"], ["a", "absent"], ["../a"], [], [""], "a"])
def test_an_invalid_selection_keeps_nothing(box, directory, paths):
    task = box.complete_task("touch a", folder=directory)
    assert box.call("POST", f"/api/tasks/{task}/keep", {"paths": paths}).status == 400
    assert read_contents(directory) == {}
