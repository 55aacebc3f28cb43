"""Browsing, uploading and downloading."""

import tarfile
from pathlib import Path

from playwright.sync_api import expect

from tests.portal.page_helpers import check_accessibility, get_button, get_field, get_link

_DROP_FILE_SCRIPT = """() => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File(["fell"], "dropped.txt"));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def download_file(page, name):
    with page.expect_download() as download_info:
        get_link(page, name).click()
    return Path(download_info.value.path())


def test_files_are_uploaded_to_new_workspace_and_downloaded(box, workspace, open_page):
    page = open_page(box, "/files")
    get_button(page, "New workspace").click()
    get_field(page, "Name").fill(f" {workspace.upper()} ")
    page.keyboard.press("Enter")
    expect(get_field(page, "Folder")).to_have_text(workspace)
    expect(page.get_by_role("heading", name="Nothing here yet")).to_be_visible()
    files = {'say "hi" (1); 100%.txt': b"\xff\0\r\n--", "报告.txt": b""}
    payloads = [{"name": name, "mimeType": "text/plain", "buffer": b} for name, b in files.items()]
    get_field(page, "Upload").set_input_files(payloads)
    for name, content in files.items():
        assert download_file(page, f"Download {name}").read_bytes() == content
    check_accessibility(page)

    box.complete_task(r"""d=$(printf 'caf\351'); mkdir $d; echo in > $d/$d""", workspace=workspace)
    get_link(page, "caf\\xe9").click()
    expect(get_field(page, "Folder")).to_contain_text("caf\\xe9")
    page.wait_for_load_state()
    page.evaluate(_DROP_FILE_SCRIPT)
    assert download_file(page, "Download dropped.txt").read_text() == "fell"
    with tarfile.open(download_file(page, "Download all")) as archive:
        assert archive.getnames() == [".", "./caf\udce9", "./dropped.txt"]


def test_html_and_svg_are_downloaded_and_never_executed(box, workspace, open_page):
    script = "echo '<script>alert(1)</script>' | tee page.html drawing.svg fake.png"
    box.complete_task(script, workspace=workspace)
    page = open_page(box, f"/files?workspace={workspace}")
    for name in ("page.html", "drawing.svg"):
        assert download_file(page, name).read_text() == "<script>alert(1)</script>\n"
    with page.expect_popup() as popup:
        get_link(page, "fake.png").click()
    popup.value.wait_for_load_state()
    assert popup.value.evaluate("[document.contentType, origin]") == ["image/png", "null"]
