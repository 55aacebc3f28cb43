"""`./just demo`: runs a task, Keep and Undo on a sample directory, with a temporary box."""

import json
from pathlib import Path

from tools.scratch.box import ScratchBox
from tools.scratch.machine import chown_to_owner, isolate_process

RECEIPTS = {
    "scan-0041.txt": "Date: 2026-10-03\nVendor: bakery\nTotal: 7.40\n",
    "scan-0042.txt": "Date: 2026-10-21\nVendor: hardware-store\n",
    "budget.csv": "month,spent\n2026-09,212.80\n",
}
SCRIPT = """\
for scan in scan-*; do
    name=$(sed -n 's/^Date: //p' $scan)-$(sed -n 's/^Vendor: //p' $scan).txt
    mv $scan $name
    grep -q Total $name || echo $name >>missing.txt
done
echo 2026-10,7.40 >>budget.csv"""


def main() -> None:
    scratch = isolate_process()
    directory = scratch / "owner/receipts"
    directory.mkdir()
    for name, text in RECEIPTS.items():
        (directory / name).write_text(text)
    chown_to_owner(directory)
    with ScratchBox(scratch / "box") as box:
        _run_demo(box, directory)


def _run_demo(box: ScratchBox, directory: Path) -> None:
    def print_step(title: str, *lines: str) -> None:
        print(f"\n{title}", *(f"    {line}" for line in lines), sep="\n")

    def format_listing() -> str:
        return "receipts/: " + "  ".join(sorted(path.name for path in directory.iterdir()))

    def send_decision(action: str) -> str:
        response = box.call("POST", f"{url}/{action}")
        fields = {
            key: response.json[key] for key in ("conflicts", "state") if response.json.get(key)
        }
        return f"POST {url}/{action} -> {response.status} {json.dumps(fields) if fields else ''}"

    print_step("1. A folder of yours", format_listing())
    url = f"/api/tasks/{box.complete_task(SCRIPT, title='Tidy the receipts', folder=directory)}"
    print_step("2. A task runs as its own user, on a copy", *SCRIPT.splitlines())
    print_step("3. You read its diff", *box.get(f"{url}/diff")["diff"].splitlines())
    print_step("4. Your folder has not changed", format_listing())
    budget = directory / "budget.csv"
    budget.write_text(RECEIPTS[budget.name] + "2026-11,an edit of your own\n")
    print_step(
        "5. You edit budget.csv, so Keep applies nothing", send_decision("keep"), format_listing()
    )
    budget.write_text(RECEIPTS[budget.name])
    print_step(
        "6. You take your edit out, and Keep applies it all",
        send_decision("keep"),
        format_listing(),
    )
    print_step("7. Undo puts everything back", send_decision("undo"), format_listing())


if __name__ == "__main__":
    main()
