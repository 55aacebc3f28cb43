"""The task and History pages: diffs, Keep and Undo."""

import os
import re
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

from tests.portal.page_helpers import (
    check_accessibility,
    confirm_dialog,
    expect_status,
    get_button,
    get_field,
    get_link,
)
from tools.scratch.machine import chown_to_owner


def write_files(directory, **files):
    for name, text in files.items():
        (directory / name).write_text(text)
    chown_to_owner(directory)


def read_files(directory):
    return {file.name: file.read_text() for file in directory.iterdir()}


def test_folder_task_is_created_partially_kept_and_undone(box, directory, open_page):
    before = {"budget": "one\ntwo\n", "scan": "a receipt\n"}
    write_files(directory, **before)
    page = open_page(box, "/tasks")
    get_link(page, "New task").click()
    get_field(page, "Prompt").fill("sed -i s/two/three/ budget; mv scan bakery; echo x > missing")
    page.get_by_label("Title").fill("Tidy")
    get_field(page, "Agent").select_option("Shell script")
    get_field(page, "Budget in dollars").fill("0.29")
    get_field(page, "Hosts it may reach").fill("Example.com,  *.example.org")
    page.get_by_role("radio", name="My folders").check()
    page.get_by_text(directory.parent.name, exact=True).click()
    page.get_by_role("checkbox", name="receipts").check()
    check_accessibility(page)
    get_button(page, "Start task").click()

    expect_status(page, "Ready to review")
    expect(page.locator("#cost")).to_contain_text("$0.00 of a $0.29 budget")
    expect(page.locator("#reach")).to_contain_text(f"~/{directory.parent.name}/receipts")
    expect(page.locator("#reach")).to_contain_text("example.com, *.example.org")
    lines = page.get_by_role("table", name="Lines of budget").get_by_role("row")
    expect(lines).to_have_text(["11one", "2\N{MINUS SIGN}two", "2+three"])
    expect(page.locator("summary").first).to_have_text(re.compile(r"scan →to\s+bakery\s+Moved"))
    get_field(page, "Keep bakery").press("Enter")
    check_accessibility(page)
    assert read_files(directory) == before

    get_button(page.locator("#changes"), "Keep 1 ticked file").click()
    expect(get_field(page, "Keep bakery")).to_be_disabled()
    assert read_files(directory) == {"budget": "one\ntwo\n", "bakery": "a receipt\n"}
    get_button(page, "Keep all 2").click()
    expect_status(page, "Kept")
    assert read_files(directory) == {
        "budget": "one\nthree\n",
        "bakery": "a receipt\n",
        "missing": "x\n",
    }

    get_button(page, "Undo Keep").click()
    confirm_dialog(page, "Undo Keep")
    expect_status(page, "Ready to review")
    assert read_files(directory) == before
    get_button(page, "Undo task").click()
    confirm_dialog(page, "Undo task")
    expect_status(page, "Undone")
    expect(get_button(page, "Undo task")).to_have_count(0)


def test_conflict_lists_paths_and_advice(box, directory, open_page):
    write_files(directory, notes="old\n")
    task = box.complete_task("echo agent > notes; echo new > other", folder=directory)
    (directory / "notes").write_text("mine\n")
    page = open_page(box, f"/tasks/{task}")
    get_button(page, "Keep all 2").click()
    expect_status(page, "Conflict")
    page.reload()
    conflict = page.locator("#conflict")
    expect(conflict.get_by_role("listitem")).to_have_text(["notes"])
    expect(conflict).to_contain_text("put them back as they were, then keep again")
    check_accessibility(page)

    (directory / "notes").write_text("old\n")
    get_button(page, "Keep all 2").click()
    expect_status(page, "Kept")
    expect(conflict).to_have_count(0)
    (directory / "other").write_text("mine\n")
    get_button(page, "Undo task").click()
    confirm_dialog(page, "Undo task")
    expect(conflict).to_contain_text("Nothing was undone")
    expect(conflict.get_by_role("listitem")).to_have_text(["other"])
    assert read_files(directory) == {"notes": "agent\n", "other": "mine\n"}


def test_special_file_names_are_escaped_expandable_and_selectable(box, directory, open_page):
    names = {
        "<img src=x onerror=alert(1)>'\"": "<img src=x onerror=alert(1)>'\"",
        "a\nb\r": "a\\nb\\r",
        "caf\udce9 #?&%41+": "caf\\xe9 #?&%41+",
        "gpj.\u202eexe": "gpj.\\u202eexe",
    }
    script = ["import os", "os.mkdir('empty')"]
    script += [f"open('{n:02}', 'w')" for n in range(12)]  # The later files then load lazily.
    script += [f"open({name!a}, 'w').write('<b>\\x1b[31m</b>\\n')" for name in names]
    title = "<script>alert(1)</script>"
    program = "\n".join(script)
    task = box.complete_task(f"python3 <<'END'\n{program}\nEND", folder=directory, title=title)
    page = open_page(box, f"/tasks/{task}")
    expect(page.get_by_role("heading", level=1)).to_have_text(title)
    for displayed_name in names.values():
        page.locator("summary").get_by_text(displayed_name, exact=True).click()
        expect(get_field(page, f"Lines of {displayed_name}")).to_contain_text("<b>\\x1b[31m</b>")
        get_field(page, f"Keep {displayed_name}").check()
    get_field(page, "Keep empty/").check()
    with page.expect_download() as download:
        get_link(page.locator(".change", has_text="caf"), "Download").click()
    assert Path(download.value.path()).read_text() == "<b>\x1b[31m</b>\n"
    get_button(page, "Keep 5 ticked files").click()
    expect(get_field(page, "Keep empty/")).to_be_disabled()
    assert sorted(os.listdir(directory)) == sorted([*names, "empty"])


def test_images_show_before_and_after_and_a_pdf_opens_before_keep(box, directory, open_page):
    for name, width in {"photo.png": 30, "wide.png": 50, "scan.pdf": 99}.items():
        Image.new("RGB", (width, 20)).save(directory / name)
    chown_to_owner(directory)
    task = box.complete_task("cp wide.png photo.png; mv scan.pdf bakery.PDF", folder=directory)
    page = open_page(box, f"/tasks/{task}")
    for side, width in {"Before": 30, "After": 50}.items():
        image = page.get_by_role("img", name=f"{side}: photo.png")
        image.scroll_into_view_if_needed()
        expect(image).to_have_js_property("naturalWidth", width)
    page.locator("summary", has_text="bakery.PDF").click()
    with page.expect_popup() as popup:
        get_link(page, "Open PDF").click()
    check_accessibility(page)
    while not (viewers := [f for f in popup.value.frames if f.url.startswith("chrome-extension")]):
        popup.value.wait_for_timeout(20)
    expect(viewers[0].locator("#pagelength")).to_have_text("1")


def test_long_change_list_and_long_file_are_paginated(box, workspace, open_page):
    task = box.complete_task("for n in $(seq 100 159); do seq 1500 > $n; done", workspace=workspace)
    page = open_page(box, f"/tasks/{task}")
    expect(page.locator(".change")).to_have_count(50)
    get_link(get_field(page, "Pages"), "Next").click()
    expect(get_field(page, "Pages")).to_contain_text("51 to 60 of 60")
    get_link(get_field(page, "Pages of 150"), "Next").click()
    expect(page.locator("tr").last).to_have_text("1500+1500")


def test_history_previews_undo_and_requires_confirmation(box, workspace, open_page):
    box.complete_task("echo 1 > old", workspace=workspace, title="First")
    second = box.complete_task("echo 2 | tee old new shared", workspace=workspace, title="Second")
    box.complete_task("echo 3 > shared", workspace=workspace, title="Third")
    box.post("/api/setup/finish")
    page = open_page(box, "/")
    check_accessibility(page)
    get_link(get_field(page, "App grid"), "History").click()
    get_field(page, "Workspaces").get_by_text(workspace, exact=True).click()
    layers = page.locator("#layers a .name")
    expect(layers).to_have_text(["Third", "Second", "First"])
    get_link(page, "Second").click()
    expect(page.locator("#panel-heading")).to_have_text("Undo Second")
    effects = page.locator(".effects li:not(.hint)")
    expect(effects).to_have_text(["newRemoved", "oldPut back", "sharedChanged by a later task"])
    check_accessibility(page)

    get_button(page, "Undo this task").press("Enter")
    expect(page.get_by_role("alertdialog").get_by_role("heading")).to_have_text("Undo Second?")
    expect(get_button(page, "Cancel")).to_be_focused()
    check_accessibility(page)
    page.keyboard.press("Enter")
    expect(get_button(page, "Undo this task")).to_be_focused()
    assert box.get(f"/api/tasks/{second}")["state"] == "done"
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(layers).to_have_text(["Third", "First"])
    assert read_files(box.home / "views" / workspace) == {"old": "1\n", "shared": "3\n"}
