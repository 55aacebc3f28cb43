"""Keep applies only the selected files, and requires confirmation if there are warnings."""

import os

from playwright.sync_api import expect

from tests.portal.page_helpers import (
    check_accessibility,
    confirm_dialog,
    expect_status,
    get_button,
    get_field,
    get_link,
)
from tests.support.reviews import RISKY_SCRIPT, RISKY_SETUP
from tests.support.trees import read_contents, run_shell

SEVENTY_FILES = "seq 100 169 | xargs touch"


def test_a_selection_survives_paging_reloads_and_live_updates(box, directory, open_page):
    task = box.complete_task(SEVENTY_FILES, folder=directory)
    page = open_page(box, f"/tasks/{task}")
    for name in ("100", "101", "102"):
        get_field(page, f"Keep {name}").check()
    get_link(get_field(page, "Pages"), "Next").click()
    get_field(page, "Keep 169").check()
    page.reload()
    expect(get_field(page, "Keep 169")).to_be_checked()
    expect(get_button(page, "Keep all 70")).to_be_visible()
    expect(get_button(page, "Keep 4 ticked files")).to_be_visible()
    box.post(f"/api/tasks/{task}/keep", {"paths": ["102"]})
    get_button(page, "Keep 3 ticked files").click()
    expect(get_button(page, "Keep all 66")).to_be_visible()
    assert sorted(os.listdir(directory)) == ["100", "101", "102", "169"]


def test_a_slow_double_click_and_a_retry_keep_nothing_more(box, directory, open_page):
    task = box.complete_task(SEVENTY_FILES, folder=directory)
    page = open_page(box, f"/tasks/{task}")
    get_field(page, "Keep 100").check()
    keep_button = get_button(page, "Keep 1 ticked file")
    bounds = keep_button.bounding_box()
    keep_button.click()
    expect(get_button(page, "Keep all 69")).to_be_visible()
    page.mouse.click(bounds["x"] + bounds["width"] / 2, bounds["y"] + bounds["height"] / 2)
    expect(page.locator("#keep-ticked")).not_to_have_attribute("aria-busy", "true")
    with page.expect_response("**/keep") as retry:
        page.locator("#keep-ticked").evaluate("form => form.requestSubmit()")
    assert retry.value.status == 400
    assert os.listdir(directory) == ["100"]


def test_dependent_changes_share_row_or_checkbox_state(box, directory, open_page):
    run_shell("echo from-a >a; echo from-b >b; echo old >notes", directory)
    task = box.complete_task(
        "mv a b; mv notes notes.bak; echo new >notes; touch other", folder=directory
    )
    page = open_page(box, f"/tasks/{task}")
    expect(page.locator(".change")).to_have_count(4)
    expect(page.locator(".change").first).to_contain_text("Replaces the file of that name")
    get_field(page, "Keep notes").check()
    expect(get_field(page, "Keep notes.bak")).to_be_checked()
    get_button(page, "Keep 2 ticked files").click()
    expect(get_button(page, "Keep all 2")).to_be_visible()
    expected = {"a": b"from-a\n", "b": b"from-b\n", "notes": b"new\n", "notes.bak": b"old\n"}
    assert read_contents(directory) == expected


def test_warnings_come_first_and_need_a_confirmation(box, directory, open_page):
    run_shell(RISKY_SETUP, directory)
    task = box.complete_task(RISKY_SCRIPT, folder=directory)
    hook = directory / ".git/hooks/pre-commit"
    page = open_page(box, f"/tasks/{task}?page=2")
    expect(page.locator("#warnings")).to_contain_text(".git/hooks/pre-commit")
    get_link(get_field(page, "Pages"), "Previous").click()
    rows = page.locator(".change summary")
    expect(rows.nth(0)).to_contain_text(".git/hooks/pre-commit")
    expect(rows.nth(0)).to_contain_text("Mode 0755 (executable)")
    expect(rows.nth(1)).to_contain_text("thesis.txt")
    expect(rows.nth(2)).to_contain_text("Link to cache/1")

    get_field(page, "Keep .git/hooks/pre-commit").check()
    get_button(page, "Keep 1 ticked file").click()
    dialog = page.get_by_role("alertdialog")
    expect(dialog.get_by_role("listitem")).to_contain_text([".git/hooks/pre-commit"])
    check_accessibility(page)
    get_button(dialog, "Keep anyway").click()
    get_button(dialog, "Cancel").click()
    assert not hook.exists()
    get_button(page, "Keep 1 ticked file").click()
    get_field(dialog, "I have read the warnings").check()
    confirm_dialog(page, "Keep anyway")
    expect(get_field(page, "Keep .git/hooks/pre-commit")).to_be_disabled()
    assert hook.exists()
    assert sorted(os.listdir(directory)) == [".git", "thesis.txt"]
    get_button(page, "Keep all 302").click()
    expect_status(page, "Kept")
