"""Tasks on the image's kernel, with btrfs and cgroup v2."""

import json
import shlex

import pytest
from installed_box import API

EDIT_SCRIPT = """
set -e
sed -i '1i # Checked.' json/*.py
mv email mail
rm this.py
mkdir notes
git --version > notes/tools.txt
"""
SNAPSHOTS = "btrfs subvolume list -s /"


def test_keep_and_undo_of_a_source_tree(box, documents):
    before = box.list_tree(documents)
    task = box.finish_task(EDIT_SCRIPT, folder=documents)
    changes = box.get_changes(task)
    assert changes["json/decoder.py"] == "modified"
    assert changes["email/utils.py"] == changes["this.py"] == "deleted"
    assert changes["mail/utils.py"] == changes["notes/tools.txt"] == "added"
    assert box.list_tree(documents) == before

    box.run_shell(f"cp -a {documents} /home/owner/expected")
    kept = box.call_api("POST", f"/tasks/{task}/keep")["kept"]
    assert {change["path"]: change["change"] for change in kept} == changes
    assert box.get_task(task)["review"] == "kept"
    box.run_shell(f"cd /home/owner/expected\n{EDIT_SCRIPT}\ndiff -r . {documents}")
    assert box.run_shell(f"find {documents} ! -user owner") == ""

    assert box.call_api("POST", f"/tasks/{task}/undo")["state"] == "undone"
    assert box.list_tree(documents) == before


def test_task_reads_earlier_workspace_layers(box):
    first = box.finish_task("mkdir notes; echo one >notes/a; echo two >notes/b")
    second = box.finish_task("mv notes old; rm old/b; echo more >>old/a")
    view = "cd /var/lib/box/views/home; grep -r ."
    assert box.run_shell(view).split() == ["old/a:one", "old/a:more"]
    box.call_api("POST", f"/tasks/{second}/undo")
    assert sorted(box.run_shell(view).split()) == ["notes/a:one", "notes/b:two"]
    box.call_api("POST", f"/tasks/{first}/undo")
    box.finish_task('test -z "$(ls -A)"')


def test_each_entry_of_a_copy_has_a_unique_inode_on_one_device(box, documents):
    counts = "$(find | wc -l) $(find -printf '%D:%i\\n' | sort -u | wc -l) $(du -xa | wc -l)"
    task = box.finish_task(f"mkdir $(seq 500); echo {counts}", folder=documents)
    entries, identities, on_device = box.get_task(task)["summary"].split()
    assert entries == identities == on_device


def test_large_directory_is_snapshotted_while_its_task_runs(box, documents):
    assert int(box.run_shell(f"find {documents} -type f | wc -l")) > 500
    task = box.start_task("echo changed > os.py; sleep infinity; true", folder=documents)
    box.wait_for_command("pgrep -x sleep")
    assert len(box.run_shell(SNAPSHOTS).splitlines()) == 1

    box.run_shell("kill $(pgrep -x sleep)")
    assert box.wait_for_task(task)["state"] == "done"
    box.wait_for_command(f'test -z "$({SNAPSHOTS})"')
    assert box.get_changes(task) == {"os.py": "modified"}
    box.call_api("POST", f"/tasks/{task}/keep")
    assert box.run_shell(f"cat {documents}/os.py") == "changed"


@pytest.mark.parametrize(
    ("limit", "script", "cause"),
    [
        ({"taskMemoryMb": 64}, "python3 -c 'b\"x\" * 200_000_000'", "memory"),
        ({"taskProcesses": 20}, "for i in $(seq 40); do sleep 1 & done; wait", "processes"),
    ],
    ids=["memory", "processes"],
)
def test_exceeded_limit_fails_the_task_and_is_named(box, limit, script, cause):
    assert box.host.mount_point("/sys/fs/cgroup").filesystem == "cgroup2"
    box.finish_task(script)
    box.call_api("PATCH", "/settings", limit)
    task = box.wait_for_task(box.start_task(script))
    assert task["state"] == "failed"
    assert cause in task["error"].lower()
    box.finish_task("true")
    assert box.run_shell("systemctl show --value -p NRestarts box") == "0"


def test_concurrent_tasks_all_finish(box):
    script = json.dumps({"worker": "script", "prompt": "touch $USER"})
    box.run_shell(f"curl -sfZ --json {shlex.quote(script)} $(yes {API}/tasks | head -16)")
    ended = [box.wait_for_task(task["id"]) for task in box.call_api("GET", "/tasks")]
    assert [(task["state"], task["error"]) for task in ended] == [("done", None)] * 16
    assert box.run_shell("ls /var/lib/box/views/home | wc -l") == "16"
