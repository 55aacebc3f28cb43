"""The built-in agent, with the image's own Python and programs, against the provider mock."""

import shlex

from guest_mock import PYTHON, use_mock

KEY = "sk-mock-5f0c2e8a91d74b36"
RECEIPTS = "/home/owner/receipts"
PROGRAMS = "for name in git python3 pdftotext jq zip unzip xz file tar; do type $name || exit; done"
SCRIPT = {
    "key": KEY,
    "faults": [429, 529, "cut"],
    "turns": [
        {"tool": "view", "input": {"path": "scan-0042.pdf"}},
        # Each of the two commands leaves a trace only if it works.
        {"tool": "bash", "input": {"command": f"{PROGRAMS}; env > environment.txt"}},
        {
            "tool": "bash",
            "input": {"command": "pdfinfo scan-0042.pdf && mv scan-0042.pdf 2026-10-21-shop.pdf"},
        },
        {"tool": "shopping_search", "input": {"query": "paper"}},
        {"text": "Renamed one receipt."},
    ],
}


def test_built_in_agent_renames_a_receipt_without_access_to_the_key(box):
    box.run_shell(f"useradd --create-home owner; mkdir {RECEIPTS}")
    scan = f"from PIL import Image; Image.new('RGB', (600, 800)).save('{RECEIPTS}/scan-0042.pdf')"
    box.run_shell(f"{PYTHON} -c {shlex.quote(scan)}; chown -R owner: {RECEIPTS}")
    box.call_api("PUT", "/owner", {"user": "owner"})
    use_mock(box, SCRIPT)

    request = {"prompt": "Rename the scanned receipts by date and vendor", "folder": RECEIPTS}
    task = box.wait_for_task(box.call_api("POST", "/tasks", request)["id"])
    assert (task["state"], task["summary"]) == ("done", "Renamed one receipt."), task
    assert task["worker"] == "agent"
    assert task["costCents"] > 0
    assert [call["state"] for call in task["toolCalls"]] == ["done"]
    assert box.get_changes(task["id"]) == {
        "2026-10-21-shop.pdf": "added",
        "environment.txt": "added",
        "scan-0042.pdf": "deleted",
    }
    box.call_api("POST", f"/tasks/{task['id']}/keep")
    assert "ANTHROPIC_API_KEY=placeholder" in box.run_shell(f"cat {RECEIPTS}/environment.txt")
    assert box.host.run(f"grep -rqF -D skip {KEY} /var/lib/box {RECEIPTS}").rc == 1
