import mmap
import threading

import pytest

from tests.support.trees import read_contents, run_shell, snapshot_tree
from tests.targets.directory.helpers import request_conflicts

SETUP = "mkdir d gone; echo 1111 >edited; echo 2 >deleted; echo 3 >d/x"
TASK = "echo task >edited; rm deleted; echo task >added; echo task >d/x; echo task >gone/new"
SAME_SIZE_AND_TIME = "touch -r edited t; tr 1t 9T <edited >u; cat u >edited; touch -r t edited"

BEFORE_KEEP = {
    "edited": ("echo mine >>edited", ["edited"]),
    "same size and time": (SAME_SIZE_AND_TIME, ["edited"]),
    "removed": ("rm edited", ["edited"]),
    "became a folder": ("rm edited; mkdir edited", ["edited"]),
    "became a link to the same bytes": ("mv edited t; ln -s t edited", ["edited"]),
    "became a FIFO": ("rm edited; mkfifo edited", ["edited"]),
    "edited what the task deleted": ("echo mine >deleted", ["deleted"]),
    "both added": ("echo task >added", ["added"]),
    "a dangling link in the way": ("ln -s absent added", ["added"]),
    "parent gone": ("rmdir gone", ["gone/new"]),
    "several": ("echo mine >added; echo mine >d/x", ["added", "d/x"]),
}
AFTER_KEEP = {
    "edited": ("echo mine >>added", ["added"]),
    "same size and time": (SAME_SIZE_AND_TIME, ["edited"]),
    "removed": ("rm edited", ["edited"]),
    "made again": ("echo mine >deleted", ["deleted"]),
    "parent became a link": ("mv d e; ln -s e d", ["d/x"]),
}


@pytest.fixture
def task(volume):
    directory = volume.create_directory(SETUP)
    return directory, f"/api/tasks/{volume.box.complete_task(TASK, folder=directory)}"


@pytest.mark.parametrize(("edit", "conflicts"), BEFORE_KEEP.values(), ids=BEFORE_KEEP)
def test_keep_changes_nothing_after_the_owners_edit(volume, task, edit, conflicts):
    directory, url = task
    run_shell(edit, directory)
    assert request_conflicts(volume.box, f"{url}/keep", directory) == conflicts
    assert volume.box.get(url)["review"] == "conflict"


@pytest.mark.parametrize(("edit", "conflicts"), AFTER_KEEP.values(), ids=AFTER_KEEP)
def test_undo_changes_nothing_after_the_owners_edit(volume, task, edit, conflicts):
    directory, url = task
    volume.box.post(f"{url}/keep")
    run_shell(edit, directory)
    assert request_conflicts(volume.box, f"{url}/unkeep", directory) == conflicts
    assert request_conflicts(volume.box, f"{url}/undo", directory) == conflicts
    assert (volume.box.get(url)["state"], volume.box.get(url)["review"]) == ("done", "kept")


def test_a_conflict_is_seen_after_a_restart(volume, task):
    directory, url = task
    run_shell(SAME_SIZE_AND_TIME, directory)
    volume.box.restart(kill=True)
    assert request_conflicts(volume.box, f"{url}/keep", directory) == ["edited"]


def test_a_touch_is_not_a_conflict_and_the_real_mode_is_preserved(volume, task):
    directory, url = task
    run_shell("touch edited deleted; chmod 600 edited", directory)
    before = snapshot_tree(directory)
    volume.box.post(f"{url}/keep")
    assert (directory / "edited").stat().st_mode & 0o777 == 0o600
    volume.box.post(f"{url}/undo")
    assert snapshot_tree(directory) == before


@pytest.mark.parametrize("swapped", ["d", "."])
def test_nothing_is_written_through_a_link(volume, task, swapped):
    directory, url = task
    outside = volume.home / f"{directory.name}-outside"
    real = (directory / swapped).resolve()
    real.rename(outside)
    real.symlink_to(outside)
    assert "d/x" in request_conflicts(volume.box, f"{url}/keep", outside)


def test_a_file_open_for_writing_is_a_conflict(volume, task):
    directory, url = task
    with (directory / "edited").open("r+b") as file:
        assert request_conflicts(volume.box, f"{url}/keep", directory) == ["edited"]
        mapped = mmap.mmap(file.fileno(), 0)
    with mapped:
        assert request_conflicts(volume.box, f"{url}/keep", directory) == ["edited"]
    with (directory / "edited").open("rb"):
        volume.box.post(f"{url}/keep")
    assert read_contents(directory)["edited"] == b"task\n"


@pytest.mark.parametrize(
    ("obstacle", "removal", "status"),
    [
        ("chown root d", "chown owner d", 403),
        ("chattr +a d", "chattr -a d", 403),
        ("chattr +i d/x", "chattr -i d/x", 409),
    ],
)
def test_a_file_that_cannot_be_written_is_named(volume, task, obstacle, removal, status):
    directory, url = task
    run_shell(obstacle, directory, user=0)
    before = snapshot_tree(directory)
    response = volume.box.call("POST", f"{url}/keep")
    run_shell(removal, directory, user=0)
    assert (response.status, "d/x" in response.json["error"]) == (status, True)
    assert read_contents(directory) == {name: entry[0] for name, entry in before.items()}
    assert volume.box.get(url)["review"] == "pending"


def _append(file, line):
    with file.open("ab") as opened:
        opened.write(line)


def _save_by_rename(file, line):
    temporary_path = file.with_name("draft")
    temporary_path.write_bytes(file.read_bytes() + line)
    temporary_path.rename(file)


@pytest.mark.parametrize("save", [_append, _save_by_rename])
def test_a_write_that_races_with_keep_is_never_lost(volume, save):
    """The writer starts when the stage appears, which is after Keep's first check."""
    box = volume.box
    for _ in range(8):
        directory = volume.create_directory("for f in $(seq 40); do echo old >$f; done")
        task = box.complete_task("for f in $(seq 40); do echo new >$f; done", folder=directory)
        finished, saves = threading.Event(), {}

        def write_files(directory=directory, finished=finished, saves=saves):
            while not (finished.is_set() or any(directory.glob(".box-*"))):
                pass
            for name in map(str, range(1, 41)):
                saves[name] = f"save {name}\n".encode()
                save(directory / name, saves[name])

        writer = threading.Thread(target=write_files)
        writer.start()
        status = box.call("POST", f"/api/tasks/{task}/keep").status
        finished.set()
        writer.join()
        assert status in (200, 409)
        assert not any(directory.glob(".box-*"))
        rescued = read_contents(box.home / "timemachine" / task / "rescued")
        all_contents = [*read_contents(directory).values(), *rescued.values()]
        surviving = b"".join(content for content in all_contents if isinstance(content, bytes))
        assert [line for line in saves.values() if line not in surviving] == []
