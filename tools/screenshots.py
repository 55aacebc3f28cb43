"""Take screenshots of the portal of a real box, whose agent is scripted by the provider mock."""

import argparse
import shlex
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw
from playwright.sync_api import Browser, Page

from tools.browser import SIZES, launch_chromium
from tools.provider_mock.server import ProviderMock
from tools.scratch.box import ScratchBox, wait_until
from tools.scratch.machine import chown_to_owner, isolate_process

IMAGES = Path(__file__).parents[1] / "docs/images"
KEY = "sk-mock-screenshots"
_BUDGET = "date,vendor,total\n2026-09-14,Pharmacy,12.80\n2026-09-28,Bookshop,31.00\n"
_OCTOBER = "2026-10-03,Bakery,8.40\n2026-10-21,Hardware store,46.15\n"
_SETTINGS = ("general", "keys", "permissions", "devices", "notifications", "apps", "health")
_LAYERS = {
    "Draft the packing list": "mkdir trip; echo Passport > trip/packing.md",
    "Sort the recipes by course": "mkdir recipes; echo Leeks > recipes/soup.md; echo 1 > index.md",
    "Summarise the meeting notes": "mkdir notes; echo 2 | tee notes/october.md notes/actions.md "
    "index.md trip/packing.md",
    "Add due dates to the actions": "echo Friday >> notes/actions.md",
    "Convert the recipes to metric": "echo 500 g >> recipes/soup.md",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="DIR", help="capture every screen into DIR")
    output_directory = parser.parse_args().all
    with (
        ScratchBox(isolate_process() / "box") as box,
        ProviderMock(KEY).serve() as mock,
        launch_chromium() as browser,
    ):
        if output_directory:
            empty = ["setup", "setup?step=key", "setup?step=task", "pair", "tasks", "history"]
            _capture_all(browser, box, output_directory, {f"new-{p}": p for p in (*empty, "files")})
        screens = create_sample_data(box, mock)
        if output_directory:
            _capture_all(browser, box, output_directory, screens)
            _capture_all(browser, box, output_directory, create_problem_tasks(box, mock))
        else:
            page = browser.new_page(**SIZES["desktop"], device_scale_factor=2)
            for name, height in {"task": 832, "history": 584}.items():
                page.set_viewport_size({"width": 1280, "height": height})
                _capture_screen(page, box, screens[name], IMAGES / f"{name}.png")


def create_sample_data(box: ScratchBox, mock: ProviderMock) -> dict[str, str]:
    """Create sample tasks. Return each screen's URL path, followed by `|BUTTON` for each click."""
    box.vault.write_text(f"ANTHROPIC_API_KEY={KEY}\nANTHROPIC_BASE_URL={mock.url}\n")
    box.update_settings(name="Study")
    box.post("/api/setup/finish")
    layers = [box.complete_task(script, title=title) for title, script in _LAYERS.items()]
    box.complete_task("echo 1 > form.txt", title="Fill in the tax form", workspace="taxes")
    rename = "mv scan-0041.pdf 2026-10-03-bakery.pdf; mv scan-0042.pdf 2026-10-21-hardware.pdf"
    add = f"printf %s {shlex.quote(_OCTOBER)} >> budget.csv; sed -i s/31.00/13.00/ budget.csv"
    mock.usage = {"input_tokens": 9000, "output_tokens": 400}
    mock.turns = [
        {"tool": "view", "input": {"path": "budget.csv"}},
        {"text": "Naming the scans.", "tool": "bash", "input": {"command": rename}},
        {"text": "Updating the budget.", "tool": "bash", "input": {"command": add}},
        {"tool": "write", "input": {"path": "missing.txt", "text": "scan-0043.pdf: no total\n"}},
        {
            "text": "I renamed two receipts, added them to the budget, and corrected the "
            "bookshop's total. One scan has no total, so it is listed in missing.txt."
        },
    ]
    prompt = "Rename the scanned receipts by date and vendor, and list any with no total."
    task = _submit_agent_task(
        box, "Tidy the receipts", prompt, folder=str(_create_receipts()), budgetCents=50
    )
    box.wait_for_task(task)
    history = f"history?workspace=home&layer={layers[2]}"
    return {
        **{name: name for name in ("tasks", "files", "log", "needs-you", "nowhere")},
        **{f"settings-{name}": f"settings/{name}" for name in _SETTINGS},
        "settings-code": "settings/devices|Show pairing code",
        "apps": "",
        "task": f"tasks/{task}",
        "task-ticked": f"tasks/{task}|Keep missing.txt",
        "task-new": "tasks/new|My folders",
        "history": history,
        "history-alert": f"{history}|Undo this task",
        "history-layers": "history",
    }


def create_problem_tasks(box: ScratchBox, mock: ProviderMock) -> dict[str, str]:
    directory = _create_receipts()
    script = "cp dusk.png view.png; rm dusk.png scan-0043.pdf; echo x >> budget.csv; mkfifo pipe"
    conflict = box.complete_task(script, title="Replace the cover photo", folder=directory)
    (directory / "budget.csv").write_text("Edited meanwhile\n")
    box.call("POST", f"/api/tasks/{conflict}/keep")
    script = f"""mv scan-0041.pdf scan-0042.pdf; chmod 600 budget.csv; ln -s {directory.parent} all
        echo make >run.sh; chmod +x run.sh"""
    warned = box.complete_task(script, title="Set up the scanner", folder=directory)
    failed = box.run_task("echo half > report.txt; ls figures", title="Build the report")["id"]
    mock.turns = [
        {"text": "Looking for paper.", "tool": "shopping_search", "input": {"query": "paper"}},
        {"tool": "shopping_buy", "input": {"item": "paper", "quantity": 2}},
    ]
    waiting = _submit_agent_task(
        box, "Order printer paper", "We are out of paper. Order two packs."
    )
    wait_until(lambda: box.get("/api/approvals", state="pending"))
    tasks = {"conflict": conflict, "failed": failed, "waiting": waiting, "warned": warned}
    approval_screens = {"asking-tasks": "tasks", "asking-needs-you": "needs-you"}
    approval_screens["task-confirm"] = f"tasks/{warned}|Keep all"
    return {f"task-{name}": f"tasks/{task}" for name, task in tasks.items()} | approval_screens


def _submit_agent_task(box: ScratchBox, title: str, prompt: str, **fields: Any) -> str:
    return str(box.post("/api/tasks", {"title": title, "prompt": prompt, **fields})["id"])


def _create_receipts() -> Path:
    directory = isolate_process() / "owner/Documents/receipts"
    if not directory.exists():
        directory.mkdir(parents=True)
        (directory / "budget.csv").write_text(_BUDGET)
        for number in (41, 42, 43):
            Image.new("L", (200, 300), 200 + number).save(directory / f"scan-00{number}.pdf")
        for name, sky in (("view.png", "#8fc1f2"), ("dusk.png", "#f2a36b")):
            picture = Image.new("RGB", (600, 360), sky)
            ImageDraw.Draw(picture).polygon([(0, 360), (220, 110), (600, 360)], "#35506b")
            picture.save(directory / name)
        chown_to_owner(directory.parent)
    return directory


def _capture_all(
    browser: Browser, box: ScratchBox, directory: Path, screens: dict[str, str]
) -> None:
    for size, options in SIZES.items():
        with browser.new_context(**options, reduced_motion="reduce") as context:
            page = context.new_page()
            for name, screen in screens.items():
                stem = f"{size}-{name.replace('?step=', '-')}"
                page.emulate_media(color_scheme="light")
                _capture_screen(page, box, screen, directory / f"{stem}-light.png")
                page.emulate_media(color_scheme="dark")
                page.screenshot(path=directory / f"{stem}-dark.png")


def _capture_screen(page: Page, box: ScratchBox, screen: str, file: Path) -> None:
    url_path, *buttons = screen.split("|")
    page.goto(f"http://127.0.0.1:{box.port}/{url_path}")
    for label in buttons:
        control = page.get_by_role("button", name=label).or_(page.get_by_label(label, exact=True))
        control.first.click()
        page.locator("[aria-busy]").wait_for(state="detached")
    page.screenshot(path=file)


if __name__ == "__main__":
    main()
