"""The manual's first steps on Server: from another computer's browser, and from a shell."""

import re
import shlex

import pytest
from network_box import CODE
from playwright.sync_api import expect

from tools.browser import launch_chromium

pytestmark = pytest.mark.slow

TIMEOUT_MS = 120_000


def test_a_browser_claims_the_box_and_undoes_a_layer(box, tmp_path):
    first = box.finish_task("echo 1 >old", title="First")
    second = box.finish_task("echo 2 | tee old new", title="Second")
    # A resumed machine's screen is empty until it is drawn again.
    box.run_shell("systemctl restart gurtos-status")
    box.guest.machine.wait_for_console(CODE)
    expect.set_options(timeout=TIMEOUT_MS)
    with launch_chromium() as browser:
        page = browser.new_page(ignore_https_errors=True)
        page.set_default_timeout(TIMEOUT_MS)
        page.goto(f"https://127.0.0.1:{box.guest.api_port}/")
        page.get_by_label("Code", exact=True).fill(re.findall(CODE, box.guest.machine.console)[-1])
        page.get_by_role("button", name="Claim").click()
        page.get_by_label("App grid").get_by_role("link", name="History").click()
        page.get_by_role("link", name="Second").click()
        effects = page.locator(".effects li:not(.hint)")
        expect(effects).to_have_text(["newRemoved", "oldPut back"])
        page.get_by_role("button", name="Undo this task").click()
        page.screenshot(path=tmp_path / "undo.png")
        page.get_by_role("alertdialog").get_by_role("button", name="Undo task").click()
        expect(page.locator("#layers a .name")).to_have_text(["First"])
    assert [box.get_task(task)["state"] for task in (first, second)] == ["done", "undone"]
    assert box.run_shell("cd /var/lib/box/views/home; grep -r .") == "old:1"


def test_a_new_account_runs_its_first_task(box):
    def run_as_owner(script):
        return box.run_shell(f"su - you -c {shlex.quote(f'set -e; {script}')}")

    box.run_shell("useradd -m -s /bin/bash you && box owner you")
    run_as_owner("mkdir practice; echo Bakery >practice/scan.txt")
    run_as_owner("cd practice; box run 'mv scan.txt bakery.txt' . --worker script --keep")
    assert run_as_owner("ls practice") == "bakery.txt"
    run_as_owner(f"box undo {box.call_api('GET', '/tasks')[0]['id'][:5]} --yes")
    assert run_as_owner("ls practice") == "scan.txt"
    assert "box connect https://10.0.2.15:7700" in run_as_owner("box pair")
