"""Settings → Updates in a real browser, against the real updater."""

import pytest
from feed_server import ADDRESS, serve_feed
from playwright.sync_api import expect

from appliance.updater.release import get_feed_file_name, sign_release, verify_release
from tools.browser import launch_chromium
from tools.image import Image

DEBUG = Image("server", debug=True)
TIMEOUT_MS = 120_000


@pytest.mark.slow
def test_portal_checks_for_applies_and_uploads_an_update(box, tmp_path):
    name = get_feed_file_name(DEBUG.name)
    release = verify_release((DEBUG.output / name).read_bytes(), DEBUG.origin)
    offer = sign_release(release.model_copy(update={"version": "9999.0.0"}), DEBUG.signing_keys)
    (tmp_path / name).write_bytes(offer)
    code = box.call_api("POST", "/pair/start", {"owner": True})["code"]
    token = box.call_api("POST", "/pair", {"code": code, "name": "Laptop"})["token"]
    expect.set_options(timeout=TIMEOUT_MS)
    with serve_feed(tmp_path), launch_chromium() as browser:
        headers = {"Authorization": f"Bearer {token}"}
        page = browser.new_page(ignore_https_errors=True, extra_http_headers=headers)
        page.set_default_timeout(TIMEOUT_MS)
        page.goto(f"https://127.0.0.1:{box.guest.api_port}/settings/updates")
        page.get_by_label("Feed's address").fill(ADDRESS)
        page.get_by_role("button", name="Save").click()
        page.get_by_role("button", name="Check now").click()
        expect(page.locator("#version")).to_contain_text("GurtOS 9999.0.0 is available.")
        page.get_by_role("button", name="Update and restart").click()
        expect(page.locator("#last")).to_contain_text("the server answered 404")
        file = {"name": "cut.update", "mimeType": "application/octet-stream", "buffer": offer}
        page.get_by_label("A .update file").set_input_files(file)
        expect(page.locator("#last")).to_contain_text("cut off at 0%")
        page.screenshot(path=tmp_path / "updates.png")
