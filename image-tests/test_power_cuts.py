"""Power loss: QEMU is killed, so the guest loses all data that it has not written to disk."""

import hashlib
import shlex

import pytest
from installed_box import API

FILE_COUNT = 2000
DIRECTORY = "/home/owner/Documents/letters"

# Runs at real-time priority, so that the service cannot finish between two polls.
STOP_AT_FIRST_CHANGE = f"""
import os, signal, subprocess, sys, time
service, keep = int(sys.argv[1]), sys.argv[2]
os.chdir({DIRECTORY!r})
inodes = {{name: os.stat(name).st_ino for name in sorted(os.listdir())[::200]}}
quiet = subprocess.DEVNULL
request = subprocess.Popen(["curl", "-X", "POST", keep], stdout=quiet, stderr=quiet)
os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(50))
while all(os.stat(name).st_ino == inode for name, inode in inodes.items()):
    assert request.poll() is None, "Keep ended without changing a file"
    time.sleep(0.001)
os.kill(service, signal.SIGSTOP)
"""


def count_versions(box):
    """Count the files by their content."""
    counts = box.run_shell(f"cat {DIRECTORY}/*.txt | sort | uniq -c").splitlines()
    return {text: int(count) for count, text in map(str.split, counts)}


@pytest.mark.slow
def test_keep_is_atomic_across_power_loss(box, documents):
    write = f"for i in $(seq 1001 {1000 + FILE_COUNT}); do echo TEXT > $i.txt; done"
    box.run_shell(
        f"mkdir {DIRECTORY}; cd {DIRECTORY}; {write.replace('TEXT', 'old')}; chown -R owner: ."
    )
    before = box.list_tree(DIRECTORY)
    task = box.finish_task(write.replace("TEXT", "new"), folder=DIRECTORY)

    service = box.run_shell("systemctl show --value -p MainPID box")
    box.run_shell(
        shlex.join(["python3", "-c", STOP_AT_FIRST_CHANGE, service, f"{API}/tasks/{task}/keep"])
    )
    assert set(count_versions(box)) == {"old", "new"}
    # Without a sync, the partial changes would be lost, and recovery would not be tested.
    box.run_shell("sync")
    box.cut_power_and_boot()

    review = box.get_task(task)["review"]
    assert (review, count_versions(box)) in [
        ("pending", {"old": FILE_COUNT}),
        ("kept", {"new": FILE_COUNT}),
    ]
    assert box.run_shell("find /home -name '.box-*'") == ""
    if review == "pending":
        box.call_api("POST", f"/tasks/{task}/keep")
    assert count_versions(box) == {"new": FILE_COUNT}
    box.call_api("POST", f"/tasks/{task}/undo")
    assert box.list_tree(DIRECTORY) == before


def test_power_loss_preserves_done_tasks_and_fails_running_ones(box):
    written = box.start_task("echo draft > written.txt; sleep infinity")
    box.wait_for_command(f"test -s /var/lib/box/tasks/{written}/upper/written.txt && sync")
    unwritten = box.start_task("echo draft > unwritten.txt; sleep infinity")
    box.wait_for_command(f"test -s /var/lib/box/tasks/{unwritten}/upper/unwritten.txt")
    lengths = [*range(1, 101), 1_000_000]
    counts = " ".join(map(str, lengths))
    done = box.finish_task(f"mkdir counts; for n in {counts}; do seq $n > counts/$n; done")
    box.cut_power_and_boot()

    assert box.get_task(done)["state"] == "done"
    assert box.run_shell(f"cd /var/lib/box/views/home/counts; sha256sum {counts}").splitlines() == [
        f"{hashlib.sha256(build_seq_output(length)).hexdigest()}  {length}" for length in lengths
    ]
    assert box.run_shell("ls -A /var/lib/box/views/home") == "counts"
    for task in map(box.get_task, (written, unwritten)):
        assert task["state"] == "failed"
        assert task["error"]
    assert "+draft" in box.call_api("GET", f"/tasks/{written}/diff")["diff"]
    assert set(box.get_changes(unwritten)) <= {"unwritten.txt"}
    box.run_shell("box log verify")
    assert box.run_shell("systemctl is-system-running") == "running"


def build_seq_output(last):
    return "".join(f"{number}\n" for number in range(1, last + 1)).encode()
