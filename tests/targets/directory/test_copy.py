import pytest

from box.linux.processes import run_program
from tests.support.disks import create_volume, fill_filesystem
from tests.support.gates import ASK_COMMAND, release_task, wait_for_approval
from tests.support.trees import get_changes, read_contents, run_shell, snapshot_tree
from tools.scratch.box import wait_until
from tools.scratch.machine import chown_to_owner, mount_filesystem


def list_snapshots(storage):
    return run_program("btrfs", "subvolume", "list", "-s", storage.home).splitlines()


def run_counting_snapshots(storage, script, **target):
    wait_until(lambda: not list_snapshots(storage))
    task = storage.box.submit_task(f"{ASK_COMMAND}; {script}", **target)
    wait_for_approval(storage.box, task)
    count = len(list_snapshots(storage))
    assert release_task(storage.box, task)["state"] == "done"
    wait_until(lambda: not list_snapshots(storage))
    return task, count


def test_a_large_directory_is_snapshotted_and_a_small_one_copied(btrfs):
    assert run_counting_snapshots(btrfs, "true", folder=btrfs.create_directory())[1] == 1
    assert (
        run_counting_snapshots(btrfs, "true", folder=btrfs.create_directory(padded=False))[1] == 0
    )


def create_subvolume(path):
    run_program("btrfs", "subvolume", "create", path)
    chown_to_owner(path)
    return path


@pytest.mark.parametrize("kinds", ["f", "s", "ff", "sf", "fs", "ss"])
def test_each_entry_of_a_copy_has_its_own_identity_on_one_device(kinds):
    """Every new subvolume numbers inodes from 257, and grep and du skip repeated inodes."""
    with create_volume("btrfs") as storage:
        directories = [
            create_subvolume(storage.home / str(index))
            if kind == "s"
            else storage.create_directory(padded=False)
            for index, kind in enumerate(kinds)
        ]
        for directory in directories:
            run_shell("mkdir $(seq 200); for n in *; do echo x >$n/f; done", directory)
        script = (
            "mkdir new; cd new; mkdir $(seq 200); for n in *; do echo x >$n/f; done; cd ..; "
            "echo $(find | wc -l) $(find -printf '%D:%i\\n' | sort -u | wc -l) "
            "$(du -xa | wc -l) $(grep -r x | wc -l)"
        )
        task = storage.box.complete_task(script, folders=list(map(str, directories)))
        *entries, match_count = storage.box.get(f"/api/tasks/{task}")["summary"].split()
        assert (len(set(entries)), int(match_count)) == (1, 200 * (len(kinds) + 1))
        wait_until(lambda: not list_snapshots(storage))


def test_a_subvolumes_acl_and_group_do_not_reach_the_tasks_layer(btrfs):
    subvolume = create_subvolume(btrfs.home / "shared")
    run_shell(
        "mkdir d; cd d; touch $(seq 200); cd ..; chmod g+s .; setfacl -dm o::rwx .", subvolume
    )
    task = btrfs.box.complete_task(
        "mkdir new; touch new/f; stat -c %a new new/f | xargs", folder=subvolume / "d"
    )
    assert btrfs.box.get(f"/api/tasks/{task}")["summary"] == "755 644"


def test_the_disk_limit_applies_to_a_snapshot(btrfs):
    limit = btrfs.box.get("/api/settings")["taskDiskMb"]
    btrfs.box.update_settings(taskDiskMb=10)
    try:
        task = btrfs.box.run_task("truncate -s 6M a b", folder=btrfs.create_directory())
    finally:
        btrfs.box.update_settings(taskDiskMb=limit)
    assert "disk limit" in task["error"]
    wait_until(lambda: not list_snapshots(btrfs))


def test_disk_space_is_freed_after_a_task_on_a_snapshot_fills_it():
    with create_volume("btrfs", 300) as storage:
        directory = storage.create_directory()
        task = storage.box.run_task("cat /dev/zero >big", folder=directory)
        assert "disk is full" in task["error"]
        task = storage.box.complete_task("head -c 20M /dev/zero >big", folder=directory)
        assert get_changes(storage.box, task) == {"big": "added"}


def test_one_task_can_mix_snapshots_and_copies(btrfs):
    subvolume = create_subvolume(btrfs.home / "subvolume")
    run_shell("touch $(seq 200)", subvolume)
    directories = [
        subvolume,
        btrfs.create_directory("echo 1 >a"),
        btrfs.create_directory(padded=False),
    ]
    script = f"mv {directories[1].name}/a subvolume; mv subvolume/1 {directories[2].name}"
    task, count = run_counting_snapshots(btrfs, script, folders=list(map(str, directories)))
    assert count == 2
    btrfs.box.post(f"/api/tasks/{task}/keep")
    assert (read_contents(subvolume)["a"], read_contents(directories[2])) == (b"1\n", {"1": b""})


@pytest.mark.parametrize(
    "nest", ["btrfs subvolume create d/in", "mkdir d/in; mount -t tmpfs t d/in"]
)
def test_a_nested_subvolume_or_mount_is_copied_and_not_left_empty(btrfs, nest):
    directory = btrfs.create_directory("mkdir d")
    run_shell(f"{nest}; echo 1 >d/in/x; chown -R owner: d", directory, user=0)
    before = snapshot_tree(directory)
    task, count = run_counting_snapshots(btrfs, "mv d/in/x y; touch d/in/new", folder=directory)
    assert count == 0
    btrfs.box.post(f"/api/tasks/{task}/keep")
    assert (read_contents(directory)["y"], read_contents(directory / "d/in")) == (
        b"1\n",
        {"new": b""},
    )
    btrfs.box.post(f"/api/tasks/{task}/undo")
    assert snapshot_tree(directory) == before


def test_a_subvolume_beside_the_directory_does_not_prevent_a_snapshot(btrfs):
    directory = btrfs.create_directory()
    run_program("btrfs", "subvolume", "create", f"{directory}-neighbour")
    assert run_counting_snapshots(btrfs, "true", folder=directory)[1] == 1


def test_a_crash_leaves_no_snapshot(btrfs):
    task = btrfs.box.submit_task(f"touch half; {ASK_COMMAND}", folder=btrfs.create_directory())
    wait_for_approval(btrfs.box, task)
    btrfs.box.restart(kill=True)
    assert get_changes(btrfs.box, task) == {"half": "added"}
    wait_until(lambda: not list_snapshots(btrfs))


def test_a_directory_on_another_btrfs_is_copied(btrfs):
    with mount_filesystem("btrfs", 200, btrfs.home / "other") as other:
        chown_to_owner(other)
        run_shell("touch $(seq 200)", other)
        task, count = run_counting_snapshots(btrfs, "rm 200", folder=other)
    assert (count, get_changes(btrfs.box, task)) == (0, {"200": "deleted"})


def test_an_oversized_directory_is_rejected_without_leftovers(
    make_box, scratch_directory, directory
):
    run_shell("head -c 40M /dev/zero >big", directory)
    with (
        mount_filesystem("ext4", 32, scratch_directory / "small") as disk,
        make_box(BOX_HOME=disk / "state") as box,
    ):
        request = {"worker": "script", "prompt": "true", "folder": str(directory)}
        response = box.call("POST", "/api/tasks", request)
        assert (response.status, "does not fit" in response.json["error"]) == (507, True)
        assert box.get("/api/tasks") == []
        assert read_contents(box.home / "tasks") == read_contents(box.home / "trash") == {}


@pytest.mark.parametrize("kind", ["ext4", "two-filesystems"])
@pytest.mark.parametrize("leaving", [0, 100_000, 3_000_000])
def test_keep_on_a_full_disk_changes_nothing_and_can_be_retried(kind, leaving):
    with create_volume(kind, 150) as storage:
        directory, box = (
            storage.create_directory("for f in $(seq 20); do echo old >$f; done"),
            storage.box,
        )
        before = snapshot_tree(directory)
        task = box.complete_task("for f in *; do head -c 1M /dev/zero >$f; done", folder=directory)
        url = f"/api/tasks/{task}"
        with fill_filesystem(storage.home, leaving):
            response = box.call("POST", f"{url}/keep")
            assert (response.status, response.json["code"]) == (507, "disk_full")
            assert (snapshot_tree(directory), box.get(url)["review"]) == (before, "pending")
        assert len(box.post(f"{url}/keep")["kept"]) == 20


def test_a_parallel_copy_is_complete(box, directory):
    run_shell("mkdir a b; for n in $(seq 1100); do echo $n >a/$n; echo $n >b/$n; done", directory)
    listing = "find . -mindepth 1 -type f -printf '%p %m %T@\\n' -exec cat {} + | sort | md5sum"
    assert (
        box.run_task(listing, folder=directory)["summary"] == run_shell(listing, directory).strip()
    )
