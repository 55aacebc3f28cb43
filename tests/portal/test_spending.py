"""The daily budget in the portal."""

import pytest
from playwright.sync_api import expect

from tests.api.callers import pair_device
from tests.portal.page_helpers import check_accessibility, get_button, get_field
from tests.support.agents import build_model_call
from tests.support.gates import wait_for_approval


@pytest.mark.slow
def test_the_owner_sets_and_raises_the_daily_budget(dedicated_box, provider, open_page):
    provider.usage = {"input_tokens": 10_000, "output_tokens": 0}
    page = open_page(dedicated_box, "/settings/general")
    get_field(page, "Daily limit in dollars").fill("0")
    get_button(page, "Save").click()
    expect(page.get_by_text("$0.00 of $0.00 in the last 24 hours")).to_be_visible()
    wait_for_approval(
        dedicated_box, dedicated_box.submit_task(build_model_call(), title="Summarise")
    )

    headers = {"Authorization": f"Bearer {pair_device(dedicated_box)['token']}"}
    device_page = dedicated_box.call("GET", "/needs-you", headers=headers).body.decode()
    assert "Only the owner can raise the daily budget." in device_page
    assert ">Deny<" in device_page
    assert ">Approve<" not in device_page

    page.goto("/")
    expect(page.get_by_role("article")).to_contain_text("Daily budget reached")
    check_accessibility(page)
    get_button(page, "Approve").click()
    expect(page.locator("#spending")).to_contain_text(
        "$0.03 of $1.00 in the last 24 hours (raised from $0.00)"
    )
