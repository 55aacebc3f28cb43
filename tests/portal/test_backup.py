"""Backup, restore and reset in a browser."""

import pytest
from playwright.sync_api import expect

from tests.backup.helpers import PASSPHRASE, start_box, wait_until_started
from tests.portal.page_helpers import (
    check_accessibility,
    confirm_dialog,
    get_button,
    get_field,
    get_link,
)
from tests.support.image_disk import write_disk_status


@pytest.mark.slow
def test_a_backup_is_downloaded_and_restored_on_another_box(make_box, open_page):
    old, new = start_box(make_box), start_box(make_box)
    old.update_settings(name="<b>Attic</b>")
    old.complete_task("echo a > a", title="From the old box")
    new.call("PUT", "/api/workspaces/home/file", b"scan", path="scan.pdf").expect_ok()
    page = open_page(old, "/settings/backup")
    expect(page.get_by_text("/home is not saved.")).to_be_visible()
    get_field(page, "New passphrase").fill(PASSPHRASE)
    get_field(page, "The same again").fill("another")
    get_button(page, "Download backup").click()
    expect(page.get_by_text("The two passphrases differ.")).to_be_visible()
    get_field(page, "The same again").fill(PASSPHRASE)
    with page.expect_download() as download:
        get_button(page, "Download backup").click()
    assert download.value.suggested_filename.endswith(".gurtos-backup")
    check_accessibility(page)

    page = open_page(new, "/settings/backup")
    get_field(page, "Backup file").set_input_files(download.value.path())
    get_field(page, "Its passphrase").fill("another")
    get_button(page, "Restore…").click()
    expect(page.get_by_text("The passphrase is wrong")).to_be_visible()
    get_field(page, "Its passphrase").fill(PASSPHRASE)
    get_button(page, "Restore…").click()
    expect(page.get_by_role("alertdialog")).to_contain_text("It is of <b>Attic</b>, from")
    expect(page.get_by_role("alertdialog")).to_contain_text("this box's tasks and uploaded files")
    confirm_dialog(page, "Restore backup")
    expect(page.get_by_text(old.get("/api/tls")["fingerprint"])).to_be_visible()
    wait_until_started(new)
    check_accessibility(page)
    get_link(page, "Open the box").click()
    page.goto("/tasks")
    expect(get_link(page, "From the old box")).to_be_visible()


def test_disk_page_warns_and_reset_requires_box_name(box, open_page):
    page = open_page(box, "/settings/disk")
    expect(page.get_by_text("has no factory reset")).to_be_visible()
    with write_disk_status("none"):
        page.reload()
        expect(page.get_by_text("Not encrypted.")).to_be_visible()
        expect(page.get_by_text("and all of /home")).to_be_visible()
        name = box.get("/api/health")["id"]
        for confirmation, expected_error in (
            ("yes", "Nothing was erased"),
            (name, "could not begin"),
        ):
            page.get_by_label("To confirm").fill(confirmation)
            get_button(page, "Erase everything").click()
            expect(page.get_by_text(expected_error)).to_be_visible()
        check_accessibility(page)
