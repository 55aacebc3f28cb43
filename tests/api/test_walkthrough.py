"""The steps of the folder guide, run with curl as the owner."""

import json
import re
import shlex

from tests.support.trees import read_contents, run_shell, snapshot_tree

RENAME_SCRIPT = "mv scan-0042.pdf 2026-10-21-hardware-store.pdf; echo 'none' >missing.txt"
CHANGES = [
    {"path": "2026-10-21-hardware-store.pdf", "change": "added"},
    {"path": "missing.txt", "change": "added"},
    {"path": "scan-0042.pdf", "change": "deleted"},
]


def test_folder_task_lifecycle_with_curl(make_box, directory):
    box = make_box(BOX_OWNER="")
    box.start()
    run_shell("printf '%%PDF\\0' >scan-0042.pdf", directory)
    before = snapshot_tree(directory)
    json_header = "-H 'content-type: application/json'"

    def run_curl(arguments):
        return json.loads(
            run_shell(f"curl -s {arguments.replace('7700', str(box.port), 1)}", directory)
        )

    assert run_curl("127.0.0.1:7700/api/tasks")["code"] == "unauthenticated"
    set_owner = (
        f"""--unix-socket {box.home}/api.sock -X PUT {json_header} -d '{{"user":"owner"}}'"""
    )
    assert json.loads(run_shell(f"curl {set_owner} http://box/api/owner", "/", user=0)) == {
        "user": "owner"
    }
    assert json.loads((box.home / "owner.json").read_text()).keys() == {"user", "setAt"}

    request = {
        "title": "Tidy",
        "prompt": RENAME_SCRIPT,
        "folder": str(directory),
        "budgetCents": 50,
    }
    body = shlex.quote(json.dumps(request | {"worker": "script"}))
    task = run_curl(f"127.0.0.1:7700/api/tasks {json_header} -d {body}")
    assert re.fullmatch(r"t[0-9a-z]{9}", task["id"])
    assert re.fullmatch(r"owner-receipts-[0-9a-f]{8}", task["workspace"])
    assert task["budgetCents"] == 50
    box.wait_for_task(task["id"])
    url = f"127.0.0.1:7700/api/tasks/{task['id']}"

    diff = run_curl(f"{url}/diff")
    assert diff["changes"] == CHANGES
    assert diff["moves"] == [{"from": "scan-0042.pdf", "to": "2026-10-21-hardware-store.pdf"}]
    assert "roots" not in diff
    assert (run_curl(url)["review"], snapshot_tree(directory)) == ("pending", before)

    run_shell("echo mine >missing.txt", directory)
    assert run_curl(f"-X POST {url}/keep")["conflicts"] == ["missing.txt"]
    assert run_curl(url)["review"] == "conflict"
    run_shell("rm missing.txt", directory)
    assert snapshot_tree(directory) == before

    assert run_curl(f"-X POST {url}/keep") == {"kept": CHANGES}
    assert run_curl(url)["review"] == "kept"
    assert read_contents(directory) == {
        "2026-10-21-hardware-store.pdf": b"%PDF\0",
        "missing.txt": b"none\n",
    }
    undo_directory = box.home / "timemachine" / task["id"]
    assert (undo_directory / "files/scan-0042.pdf").read_bytes() == b"%PDF\0"
    assert (undo_directory / "kept.json").exists()

    assert run_curl(f"-X POST {url}/unkeep") == {"reverted": CHANGES}
    assert (run_curl(url)["state"], run_curl(url)["review"], snapshot_tree(directory)) == (
        "done",
        "pending",
        before,
    )

    run_curl(f"-X POST {url}/keep")
    undone = run_curl(f"-X POST {url}/undo")
    assert (undone["state"], undone["review"], snapshot_tree(directory)) == (
        "undone",
        "undone",
        before,
    )
    assert run_curl(f"{url}/diff")["changes"] == []
    assert not undo_directory.exists()

    keep_events = [event for event in run_curl("127.0.0.1:7700/api/log") if event["type"] == "keep"]
    results = ["pending", "conflict", "kept", "reverted", "kept", "reverted"]
    assert [event["result"] for event in keep_events] == results
    assert keep_events[1]["conflicts"] == ["missing.txt"]
    assert keep_events[2]["changes"] == CHANGES
